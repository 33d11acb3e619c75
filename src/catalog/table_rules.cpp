#include "catalog/table_rules.h"

namespace tablesync::catalog {

TableRules RulesOf(const std::string& group) {
  TableRules rules;
  for (const pg::Values& row : Query(R"(
      SELECT source, tables, target_schema, options, search_path FROM tablesync.table_rule
      WHERE job_group = $1 ORDER BY given_at)",
                                     {group})
                                   .rows) {
    rules.push_back({.group = group,
                     .source = *row[0],
                     .tables = *row[1],
                     .target_schema = *row[2],
                     .options = pg::FromJson(*row[3]),
                     .search_path = *row[4]});
  }
  return rules;
}

void SaveRule(const TableRule& rule) {
  Query("DELETE FROM tablesync.table_rule WHERE job_group = $1 AND source = $2 AND tables = $3",
        {rule.group, rule.source, rule.tables});
  Query(
      "INSERT INTO tablesync.table_rule VALUES ($1, $2, $3, $4, $5::jsonb, $6, clock_timestamp())",
      {rule.group, rule.source, rule.tables, rule.target_schema, pg::ToJson(rule.options),
       rule.search_path});
}

pg::Value FirstJobOn(const std::string& group, const std::string& source) {
  return Query(R"(
      SELECT min(name) FROM tablesync.definition
      WHERE effective ->> 'job_group' = $1 AND effective ->> 'enabled' = 'true'
        AND starts_with(effective ->> 'source', quote_ident($2) || '.'))",
               {group, source})
      .Single();
}

std::set<std::string> HandledTables(const std::string& group, const std::string& source) {
  const core::Names names = Query(
                                "SELECT name FROM tablesync.rule_table WHERE job_group = $1 AND "
                                "source = $2 AND is_handled",
                                {group, source})
                                .Column();
  return {names.begin(), names.end()};
}

void SaveHandled(const std::string& group, const std::string& source, const std::string& table,
                 bool is_handled) {
  Query(R"(
      INSERT INTO tablesync.rule_table AS t VALUES ($1, $2, $3, $4::boolean)
      ON CONFLICT (job_group, source, name) DO UPDATE SET is_handled = excluded.is_handled
      WHERE t.is_handled <> excluded.is_handled)",
        {group, source, table, is_handled ? "t" : "f"});
}

core::Options LoadKeptOptions(const std::string& group, const core::QualifiedName& table) {
  return pg::FromJson(Query(R"(
      SELECT kept_options FROM tablesync.rule_table
      WHERE job_group = $1 AND source = $2 AND name = $3)",
                            {group, table.schema, table.name})
                          .Single()
                          .value_or("{}"));
}

void SaveKeptOptions(const std::string& group, const core::QualifiedName& table,
                     const core::Options& options) {
  Query(R"(
      INSERT INTO tablesync.rule_table VALUES ($1, $2, $3, true, $4::jsonb)
      ON CONFLICT (job_group, source, name) DO UPDATE SET kept_options = excluded.kept_options)",
        {group, table.schema, table.name, pg::ToJson(options)});
}

}  // namespace tablesync::catalog
