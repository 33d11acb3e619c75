#include "catalog/checkpoints.h"

namespace tablesync::catalog {
namespace {

std::optional<core::XidSnapshot> ParseSnapshot(const core::Options& stored) {
  if (!stored.contains("next")) return std::nullopt;
  return core::XidSnapshot::Parse(stored.at("oldest_running"), stored.at("next"),
                                  core::Find(stored, "running").value_or(""));
}

core::Options WithSnapshot(const std::optional<core::XidSnapshot>& snapshot, core::Options stored) {
  if (snapshot) {
    stored.insert({{"oldest_running", std::to_string(snapshot->oldest_running)},
                   {"next", std::to_string(snapshot->next)},
                   {"running", snapshot->RunningText()}});
  }
  return stored;
}

std::optional<XidState> ParseXids(const core::Options& stored) {
  if (stored.empty()) return std::nullopt;
  return XidState{.snapshot = ParseSnapshot(stored).value(),
                  .server = stored.at("server"),
                  .source_columns = stored.at("source_columns"),
                  .read_columns = stored.at("read_columns"),
                  .tables = stored.at("tables"),
                  .target_partitions = core::Find(stored, "target_partitions").value_or(""),
                  .target_fingerprint = std::stoull(stored.at("target"))};
}

core::Options FormatXids(const std::optional<XidState>& xids) {
  if (!xids) return {};
  return WithSnapshot(xids->snapshot, {{"target_partitions", xids->target_partitions},
                                       {"server", xids->server},
                                       {"tables", xids->tables},
                                       {"source_columns", xids->source_columns},
                                       {"read_columns", xids->read_columns},
                                       {"target", std::to_string(xids->target_fingerprint)}});
}

std::optional<Captured> ParseCaptured(const core::Options& stored) {
  if (stored.empty()) return std::nullopt;
  return Captured{.source = stored.at("source"),
                  .position = {.log = stored.at("log"),
                               .at = std::stoull(stored.at("at")),
                               .anchor = stored.at("anchor")},
                  .snapshot = ParseSnapshot(stored),
                  .table = stored.at("table"),
                  .read_columns = stored.at("read_columns"),
                  .target = stored.at("target"),
                  .parts = stored.at("parts"),
                  .found_absent = stored.at("found_absent") == "true"};
}

core::Options FormatCaptured(const std::optional<Captured>& captured) {
  if (!captured) return {};
  return WithSnapshot(captured->snapshot,
                      {{"source", captured->source},
                       {"log", captured->position.log},
                       {"at", std::to_string(captured->position.at)},
                       {"anchor", captured->position.anchor},
                       {"table", captured->table},
                       {"read_columns", captured->read_columns},
                       {"target", captured->target},
                       {"parts", captured->parts},
                       {"found_absent", captured->found_absent ? "true" : "false"}});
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
  captured.reset();
  starts_over = true;
}

Checkpoint LoadCheckpoint(const std::string& job, const std::string& instance) {
  const pg::Result found = Query(R"(
      SELECT watermark, bookmark, origin, horizon, starts_over, columns, had_rows, kept_rows,
        last_success, snapshot_at, captured, compared_at
      FROM tablesync.position WHERE job = $1 AND instance = $2)",
                                 {job, instance});
  if (found.rows.empty()) return {};
  const pg::Values& row = found.rows[0];
  return {.watermark = row[0],
          .bookmark = core::ParseList(*row[1], "bookmark"),
          .origin = row[2],
          .xids = ParseXids(pg::FromJson(*row[3])),
          .captured = ParseCaptured(pg::FromJson(*row[10])),
          .starts_over = row[4] == "t",
          .columns = core::ParseList(*row[5], "columns"),
          .had_rows = row[6] == "t",
          .kept_rows = row[7] == "t",
          .last_success = ToTime(row[8]),
          .snapshot_at = ToTime(row[9]),
          .compared_at = ToTime(row[11])};
}

void SaveCheckpoint(const std::string& job, const std::string& instance,
                    const Checkpoint& checkpoint) {
  Query(
      R"(
      INSERT INTO tablesync.position
      VALUES ($1, $2, $3, $4, $5, $6::boolean, $7::boolean, $8::timestamptz, $9::jsonb,
              $10::boolean, $11, $12::timestamptz,
        $13::jsonb, $14::timestamptz)
      ON CONFLICT (job, instance) DO UPDATE
      SET watermark = excluded.watermark, bookmark = excluded.bookmark, columns = excluded.columns,
          had_rows = excluded.had_rows, starts_over = excluded.starts_over,
          last_success = excluded.last_success, horizon = excluded.horizon,
          kept_rows = excluded.kept_rows, origin = excluded.origin,
        snapshot_at = excluded.snapshot_at, captured = excluded.captured,
        compared_at = excluded.compared_at)",
      {job, instance, checkpoint.watermark, core::FormatList(checkpoint.bookmark),
       core::FormatList(checkpoint.columns), checkpoint.had_rows ? "t" : "f",
       checkpoint.starts_over ? "t" : "f", FromTime(checkpoint.last_success),
       pg::ToJson(FormatXids(checkpoint.xids)), checkpoint.kept_rows ? "t" : "f", checkpoint.origin,
       FromTime(checkpoint.snapshot_at), pg::ToJson(FormatCaptured(checkpoint.captured)),
       FromTime(checkpoint.compared_at)});
}

void ForgetShortcuts(const std::string& job) {
  Query("UPDATE tablesync.position SET horizon = '{}', captured = '{}' WHERE job = $1", {job});
}

void ForgetCaptured(const std::string& target) {
  Query(R"(
      UPDATE tablesync.position SET captured = captured || '{"target": ""}' WHERE captured <> '{}' AND job IN (
        SELECT name FROM tablesync.definition WHERE effective ->> 'target' = $1))",
        {target});
}

std::optional<std::map<std::string, core::LogPosition>> CommittedPositions(
    const std::string& source) {
  std::map<std::string, core::LogPosition> positions;
  for (const pg::Values& row : Query(R"(
      SELECT job, captured, p.xmin FROM tablesync.position p JOIN tablesync.definition d ON name = job
      WHERE captured ->> 'source' = $1 AND effective ->> 'enabled' = 'true' AND NOT EXISTS (
        SELECT FROM tablesync.definition g
        WHERE g.name = d.effective ->> 'job_group' AND g.effective ->> 'enabled' = 'false'))",
                                     {source})
                                   .rows) {
    if (TransactionIdIsCurrentTransactionId(std::stoul(*row[2]))) return std::nullopt;
    positions[*row[0]] = ParseCaptured(pg::FromJson(*row[1]))->position;
  }
  return positions;
}

bool HasCaptured(const std::string& source) {
  return Query("SELECT FROM tablesync.position WHERE captured ->> 'source' = $1 LIMIT 1", {source})
             .processed > 0;
}

void ForgetColumn(const std::string& target, const std::string& column, const pg::Value& job) {
  EditColumns(target, job, [&](core::Names& columns) {
    // Another job's source may spell it in another letter case.
    std::erase_if(columns,
                  [&](const auto& name) { return core::Lower(name) == core::Lower(column); });
  });
}

void CountAsFilled(const std::string& target, const std::string& column, const std::string& job) {
  EditColumns(target, job, [&](core::Names& columns) {
    if (!columns.empty() && !core::Contains(columns, column)) columns.push_back(column);
  });
}

void SaveRenamedColumns(const std::string& target, const core::Options& renames) {
  EditColumns(target, std::nullopt,
              [&](core::Names& columns) { columns = core::Renamed(columns, renames); });
}

void DeleteCheckpoints(const std::string& job, const pg::Value& instance) {
  Query("DELETE FROM tablesync.reject WHERE job = $1 AND instance = coalesce($2, instance)",
        {job, instance});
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
