#include "catalog/rejects.h"

#include "catalog/access.h"
#include "pg/type.h"

namespace tablesync::catalog {
namespace {

core::Names FoundByNames() { return {"key", "cursor", "key or cursor", "nothing"}; }

}  // namespace

core::Rejects LoadRejects(const std::string& job, const std::string& instance) {
  core::Rejects rejects;
  for (const pg::Values& row :
       Query(
           "SELECT found_by, source_values FROM tablesync.reject WHERE job = $1 AND instance = $2",
           {job, instance})
           .rows) {
    rejects.push_back({.found_by = static_cast<core::FoundBy>(
                           core::ParseKeyword(*row[0], FoundByNames(), "found_by")),
                       .source_values = core::ParseList(*row[1], "source_values")});
  }
  return rejects;
}

void SaveRejects(const std::string& job, const std::string& instance, const core::Rejects& rejects,
                 TimestampTz seen_at) {
  core::Names objects;
  for (const core::Reject& reject : rejects) {
    objects.push_back(
        pg::ToJson({{"key", reject.key},
                    {"column_name", reject.column},
                    {"error", reject.error},
                    {"sqlstate", reject.sqlstate},
                    {"found_by", FoundByNames()[static_cast<std::size_t>(reject.found_by)]},
                    {"source_values", core::FormatList(reject.source_values)}}));
  }
  // A window and not a join, whose plan could be quadratic since nothing tells how many rows there
  // are.
  Query(R"(
      WITH old AS (DELETE FROM tablesync.reject WHERE job = $1 AND instance = $2 RETURNING key, first_seen)
      INSERT INTO tablesync.reject
      SELECT $1, $2, key, nullif(item ->> 'column_name', ''), item ->> 'error', item ->> 'sqlstate',
        first_seen, $4::timestamptz, item ->> 'found_by', item ->> 'source_values'
      FROM (
        SELECT key, item, min(seen) OVER (PARTITION BY key) AS first_seen
        FROM (SELECT key, first_seen, NULL::jsonb FROM old
              UNION ALL
              SELECT (item ->> 'key')::jsonb, $4::timestamptz, item FROM jsonb_array_elements($3::jsonb) item
        ) sightings (key, seen, item)) dated
      WHERE item IS NOT NULL)",
        {job, instance, "[" + core::Join(objects) + "]", pg::TimeText(seen_at)});
}

int64 CountRejects(const std::string& job) {
  return Query("SELECT count(*) FROM tablesync.reject WHERE job = $1", {job}).Number();
}

}  // namespace tablesync::catalog
