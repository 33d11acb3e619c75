#include "catalog/schema_changes.h"

namespace tablesync::catalog {
namespace {

void Add(const Definition& of, const SchemaChange& change, bool stands) {
  Query(R"(
      INSERT INTO tablesync.schema_change
      VALUES ($1, $2, clock_timestamp(), $3, $4, $5, $6::boolean, false))",
        {of.is_group ? pg::Value() : of.name, of.is_group ? of.name : of.group_name(),
         change.change, change.name, change.detail, stands ? "t" : "f"});
  pg::Notice(of.Label() + ": " + change.detail);
}

}  // namespace

void LogSchemaChange(const Definition& of, const SchemaChange& change) {
  Add(of, change, /*stands=*/false);
}

void SaveStandingChanges(const Definition& of, const SchemaChanges& changes,
                         const std::string& prefix) {
  const std::string standing = std::string(" WHERE stands AND starts_with(detail, $2) AND ") +
                               (of.is_group ? "job IS NULL AND job_group = $1" : "job = $1");
  std::set<std::pair<std::string, std::string>> before;
  for (const pg::Values& row :
       Query("SELECT change, name FROM tablesync.schema_change" + standing, {of.name, prefix})
           .rows) {
    before.emplace(*row[0], *row[1]);
  }
  for (const SchemaChange& change : changes) {
    if (before.erase({change.change, change.name}) == 0) Add(of, change, /*stands=*/true);
  }
  for (const auto& [change, name] : before) {
    Query("UPDATE tablesync.schema_change SET stands = false" + standing +
              " AND change = $3 AND name = $4",
          {of.name, prefix, change, name});
  }
}

core::Names StandingTables(const std::string& group) {
  return Query(
             "SELECT name FROM tablesync.schema_change WHERE stands AND job IS NULL AND job_group "
             "= $1",
             {group})
      .Column();
}

int64 AcknowledgeChanges(const Definition& of) {
  return Query(R"(
      UPDATE tablesync.schema_change SET acknowledged = true
      WHERE stands AND NOT acknowledged AND (coalesce(job, job_group) = $1 OR job IN (
        SELECT name FROM tablesync.definition WHERE effective ->> 'job_group' = $1)))",
               {of.name})
      .processed;
}

}  // namespace tablesync::catalog
