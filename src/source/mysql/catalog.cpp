#include "source/mysql/catalog.h"

namespace tablesync::source {
namespace {

// MariaDB makes a temporary table for each part of a union.
constexpr std::size_t kTablesPerStatement = 100;

constexpr const char* kColumnItems = R"(
  COLUMN_NAME, COLUMN_TYPE, CHARACTER_SET_NAME, EXTRA,
  IF(@@lower_case_table_names = 1, LOWER(TABLE_SCHEMA), TABLE_SCHEMA),
  IF(@@lower_case_table_names = 1, LOWER(TABLE_NAME), TABLE_NAME),
  IS_NULLABLE, COLUMN_COMMENT, ORDINAL_POSITION)";

// An index on an expression has a part without a column, so it identifies no row.
constexpr const char* kIndexItems = R"(
  INDEX_NAME, COLUMN_NAME, IF(INDEX_NAME = 'PRIMARY', 't', 'f') AS is_primary,
  IF(NULLABLE = 'YES' OR COLUMN_NAME IS NULL, 'f', 't'), NULL, NON_UNIQUE,
  INDEX_TYPE IN ('BTREE', 'HASH') AND SUB_PART IS NULL AND COLUMN_NAME IS NOT NULL, SEQ_IN_INDEX)";

MySqlTable TableOf(const std::vector<pg::Values>& columns, std::vector<pg::Values> index_columns,
                   const std::vector<pg::Values>& facts) {
  MySqlTable table{.index_columns = std::move(index_columns)};
  if (!columns.empty()) table.logged_name = {.schema = *columns[0][4], .name = *columns[0][5]};
  for (const pg::Values& row : columns) {
    table.columns.push_back({.name = *row[0],
                             .type = *row[1],
                             .character_set = row[2],
                             .extra = core::Lower(row[3].value_or("")),
                             .not_null = row[6] == "NO",
                             .comment = row[7].value_or("")});
  }
  if (facts.empty()) return table;
  table.facts = {.row_estimate = std::stod(facts[0][0].value_or("-1")),
                 .engine = facts[0][1],
                 .created_at = facts[0][2].value_or(""),
                 .comment = facts[0][3].value_or("")};
  return table;
}

}  // namespace

std::vector<MySqlTable> ReadInformationSchema(MySqlSession& session, const Connection& connection,
                                              const TableNames& tables) {
  std::vector<MySqlTable> found(tables.size());
  for (std::size_t first = 0; first < tables.size(); first += kTablesPerStatement) {
    const std::size_t count = std::min(kTablesPerStatement, tables.size() - first);
    // A union, since only an equality finds a name as a query would, and without a search.
    const auto select = [&](const char* items, const char* view, const char* order) {
      core::Names parts;
      for (const core::QualifiedName& table : std::span(tables).subspan(first, count)) {
        parts.push_back(std::string("SELECT ") + items + ", " + std::to_string(parts.size()) +
                        " FROM information_schema." + view +
                        " WHERE TABLE_SCHEMA = " + connection.TextLiteral(table.schema) +
                        " AND TABLE_NAME = " + connection.TextLiteral(table.name));
      }
      return RowsByTable(QueryMySql(session, core::Join(parts, " UNION ALL ") + order), count);
    };
    const auto columns = select(kColumnItems, "COLUMNS", " ORDER BY ORDINAL_POSITION");
    auto indexes =
        select(kIndexItems, "STATISTICS", " ORDER BY is_primary DESC, INDEX_NAME, SEQ_IN_INDEX");
    const auto facts = select("TABLE_ROWS, ENGINE, CREATE_TIME, TABLE_COMMENT", "TABLES", "");
    for (std::size_t i = 0; i < count; ++i)
      found[first + i] = TableOf(columns[i], std::move(indexes[i]), facts[i]);
  }
  return found;
}

}  // namespace tablesync::source
