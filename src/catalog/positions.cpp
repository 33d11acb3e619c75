#include "catalog/positions.h"

namespace tablesync::catalog {

Position LoadPosition(const std::string& job, const std::string& instance) {
  const pg::Result found = Query(R"(
      SELECT watermark, bookmark, columns, had_rows, starts_over, last_success, horizon,
             kept_rows, origin
      FROM tablesync.position WHERE job = $1 AND instance = $2)",
                                 {job, instance});
  if (found.rows.empty()) return {};
  const pg::Values& row = found.rows[0];
  return {row[0],
          core::ParseList(*row[1], "bookmark"),
          core::ParseList(*row[2], "columns"),
          row[3] == "t",
          row[4] == "t",
          ToTime(row[5]),
          pg::FromJson(*row[6]),
          row[7] == "t",
          row[8]};
}

void SavePosition(const std::string& job, const std::string& instance, const Position& position) {
  Query(R"(
      INSERT INTO tablesync.position
      VALUES ($1, $2, $3, $4, $5, $6::boolean, $7::boolean, $8::timestamptz, $9::jsonb,
              $10::boolean, $11)
      ON CONFLICT (job, instance) DO UPDATE
      SET watermark = excluded.watermark, bookmark = excluded.bookmark, columns = excluded.columns,
          had_rows = excluded.had_rows, starts_over = excluded.starts_over,
          last_success = excluded.last_success, horizon = excluded.horizon,
          kept_rows = excluded.kept_rows, origin = excluded.origin)",
        {job, instance, position.watermark, core::FormatList(position.bookmark),
         core::FormatList(position.columns), position.had_rows ? "t" : "f",
         position.starts_over ? "t" : "f",
         position.last_success ? pg::TimeText(*position.last_success) : pg::Value(),
         pg::ToJson(position.horizon), position.kept_rows ? "t" : "f", position.origin});
}

void ForgetHorizon(const std::string& job) {
  Query("UPDATE tablesync.position SET horizon = '{}' WHERE job = $1", {job});
}

void ForgetColumn(const std::string& target, const std::string& column) {
  const std::string of_target =
      " FROM tablesync.definition WHERE name = job AND effective ->> 'target' = $1";
  for (const std::string& list :
       Query(
           "SELECT DISTINCT columns FROM tablesync.position WHERE EXISTS (SELECT" + of_target + ")",
           {target})
           .Column()) {
    core::Names kept = core::ParseList(list, "columns");
    if (std::erase(kept, column) == 0) continue;
    Query("UPDATE tablesync.position SET columns = $3" + of_target + " AND columns = $2",
          {target, list, core::FormatList(kept)});
  }
}

void DeletePosition(const std::string& job, const pg::Value& instance) {
  Query("DELETE FROM tablesync.position WHERE job = $1 AND instance = coalesce($2, instance)",
        {job, instance});
}

void StartOver(const std::string& job, const pg::Value& instance) {
  Query(R"(
      UPDATE tablesync.position SET watermark = NULL, bookmark = '', starts_over = true, horizon = '{}'
      WHERE job = $1 AND instance = coalesce($2, instance) AND NOT starts_over)",
        {job, instance});
}

core::Names StoredInstances(const std::string& group) {
  return Query(R"(
      SELECT DISTINCT instance FROM tablesync.position JOIN tablesync.definition ON name = job
      WHERE effective ->> 'job_group' = $1 AND instance <> '' ORDER BY 1)",
               {group})
      .Column();
}

TimestampTz TakeTurn(const std::string& target, const std::string& instance, TimestampTz at_least) {
  if (IsolationUsesXactSnapshot()) {  // fails too if the last run removed the turn
    Query("SELECT FROM tablesync.turn WHERE target = $1 AND instance = $2 FOR UPDATE",
          {target, instance});
  }
  return *ToTime(Query(R"(
      INSERT INTO tablesync.turn AS t VALUES ($1, $2, $3::timestamptz)
      ON CONFLICT (target, instance) DO UPDATE
      SET taken_at = greatest(excluded.taken_at, t.taken_at + interval '1 microsecond')
      RETURNING taken_at)",
                       {target, instance, pg::TimeText(at_least)})
                     .Single());
}

void ForgetUnusedTurns(const std::string& target, const pg::Value& instance) {
  Query(std::string(R"(
      DELETE FROM tablesync.turn WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM tablesync.turn t
        WHERE target = $1 AND NOT EXISTS (
          SELECT FROM tablesync.definition JOIN tablesync.position p ON job = name
          WHERE effective ->> 'target' = $1 AND p.instance = t.instance))") +
            (instance ? " AND instance = $2" : "") + " FOR UPDATE SKIP LOCKED))",
        {target, instance});
}

}  // namespace tablesync::catalog
