#include "catalog/checkpoints.h"

namespace tablesync::catalog {
namespace {

std::optional<XidState> ParseXids(const core::Options& stored) {
  if (stored.empty()) return std::nullopt;
  return XidState{.oldest_running = std::stoll(stored.at("oldest_running")),
                  .next = std::stoll(stored.at("next")),
                  .server = stored.at("server"),
                  .tables = stored.at("tables"),
                  .source_columns = stored.at("source_columns"),
                  .read_columns = stored.at("read_columns"),
                  .target_fingerprint = std::stoull(stored.at("target"))};
}

core::Options FormatXids(const std::optional<XidState>& xids) {
  if (!xids) return {};
  return {{"oldest_running", std::to_string(xids->oldest_running)},
          {"next", std::to_string(xids->next)},
          {"server", xids->server},
          {"tables", xids->tables},
          {"source_columns", xids->source_columns},
          {"read_columns", xids->read_columns},
          {"target", std::to_string(xids->target_fingerprint)}};
}

// Of one job of the target, or of all. Its instances mostly have the same list.
void EditColumns(const std::string& target, const pg::Value& job,
                 const std::function<void(core::Names&)>& edit) {
  const std::string chosen = R"( WHERE job IN (
      SELECT name FROM tablesync.definition
      WHERE effective ->> 'target' = $1 AND name = coalesce($2, name)))";
  core::Options edited;
  for (const std::string& list :
       Query("SELECT DISTINCT columns FROM tablesync.position" + chosen, {target, job}).Column()) {
    core::Names columns = core::ParseList(list, "columns");
    edit(columns);
    if (core::FormatList(columns) != list) edited[list] = core::FormatList(columns);
  }
  if (edited.empty()) return;
  Query("UPDATE tablesync.position SET columns = $3::jsonb ->> columns" + chosen +
            " AND $3::jsonb ? columns",
        {target, job, pg::ToJson(edited)});
}

}  // namespace

void Checkpoint::StartOver() {
  watermark.reset();
  bookmark.clear();
  origin.reset();
  xids.reset();
  starts_over = true;
}

Checkpoint LoadCheckpoint(const std::string& job, const std::string& instance) {
  const pg::Result found = Query(R"(
      SELECT watermark, bookmark, origin, horizon, starts_over, columns, had_rows, kept_rows,
             last_success
      FROM tablesync.position WHERE job = $1 AND instance = $2)",
                                 {job, instance});
  if (found.rows.empty()) return {};
  const pg::Values& row = found.rows[0];
  return {.watermark = row[0],
          .bookmark = core::ParseList(*row[1], "bookmark"),
          .origin = row[2],
          .xids = ParseXids(pg::FromJson(*row[3])),
          .starts_over = row[4] == "t",
          .columns = core::ParseList(*row[5], "columns"),
          .had_rows = row[6] == "t",
          .kept_rows = row[7] == "t",
          .last_success = ToTime(row[8])};
}

void SaveCheckpoint(const std::string& job, const std::string& instance,
                    const Checkpoint& checkpoint) {
  Query(R"(
      INSERT INTO tablesync.position
      VALUES ($1, $2, $3, $4, $5, $6::boolean, $7::boolean, $8::timestamptz, $9::jsonb,
              $10::boolean, $11)
      ON CONFLICT (job, instance) DO UPDATE
      SET watermark = excluded.watermark, bookmark = excluded.bookmark, columns = excluded.columns,
          had_rows = excluded.had_rows, starts_over = excluded.starts_over,
          last_success = excluded.last_success, horizon = excluded.horizon,
          kept_rows = excluded.kept_rows, origin = excluded.origin)",
        {job, instance, checkpoint.watermark, core::FormatList(checkpoint.bookmark),
         core::FormatList(checkpoint.columns), checkpoint.had_rows ? "t" : "f",
         checkpoint.starts_over ? "t" : "f",
         checkpoint.last_success ? pg::TimeText(*checkpoint.last_success) : pg::Value(),
         pg::ToJson(FormatXids(checkpoint.xids)), checkpoint.kept_rows ? "t" : "f",
         checkpoint.origin});
}

void ForgetXids(const std::string& job) {
  Query("UPDATE tablesync.position SET horizon = '{}' WHERE job = $1", {job});
}

void ForgetColumn(const std::string& target, const std::string& column, const pg::Value& job) {
  EditColumns(target, job, [&](core::Names& columns) {
    // Another job's source may spell it in another letter case.
    std::erase_if(columns,
                  [&](const auto& name) { return core::Lower(name) == core::Lower(column); });
  });
}

void SaveRenamedColumns(const std::string& target, const core::Options& renames) {
  EditColumns(target, std::nullopt, [&](core::Names& columns) {
    for (std::string& name : columns) name = core::Find(renames, name).value_or(name);
  });
}

void DeleteCheckpoints(const std::string& job, const pg::Value& instance) {
  Query("DELETE FROM tablesync.position WHERE job = $1 AND instance = coalesce($2, instance)",
        {job, instance});
}

void StartOver(const std::string& job, const pg::Value& instance) {
  for (const std::string& each : Query(R"(
      SELECT instance FROM tablesync.position
      WHERE job = $1 AND instance = coalesce($2, instance) AND NOT starts_over FOR UPDATE)",
                                       {job, instance})
                                     .Column()) {
    Checkpoint checkpoint = LoadCheckpoint(job, each);
    checkpoint.StartOver();
    SaveCheckpoint(job, each, checkpoint);
  }
}

core::Names StoredInstances(const std::string& group) {
  return Query(R"(
      SELECT DISTINCT instance FROM tablesync.position JOIN tablesync.definition ON name = job
      WHERE effective ->> 'job_group' = $1 AND instance <> '' ORDER BY 1)",
               {group})
      .Column();
}

}  // namespace tablesync::catalog
