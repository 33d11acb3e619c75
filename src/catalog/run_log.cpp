#include "catalog/run_log.h"

#include "pg/named_locks.h"

namespace tablesync::catalog {

int log_retention_minutes = 30 * 24 * 60;

std::string RunRecord::Duration() const { return std::to_string(microseconds / 1000) + " ms"; }

std::string RunRecord::Json() const {
  core::Options fields{{"run_id", std::to_string(run_id.value_or(0))},
                       {"job", job},
                       {"instance", instance},
                       {"owner", owner},
                       {"started_by", started_by},
                       {"status", status},
                       {"retry", std::to_string(retry)},
                       {"was_fresh", was_fresh ? "t" : "f"},
                       {"rows_read", std::to_string(rows_read)},
                       {"rows_inserted", std::to_string(rows_inserted)},
                       {"rows_updated", std::to_string(rows_updated)},
                       {"rows_deleted", std::to_string(rows_deleted)},
                       {"values_changed", std::to_string(values_changed)},
                       {"bytes_read", std::to_string(bytes_read)},
                       {"rows_rejected", std::to_string(rows_rejected)},
                       {"started_at", pg::TimeText(started_at)}};
  if (status != "running") {
    fields["finished_at"] = pg::TimeText(GetCurrentTimestamp());
    fields["duration"] = Duration();
  }
  if (worker != 0) {
    fields["worker"] = std::to_string(worker);
    fields["pid"] = std::to_string(MyProcPid);
  }
  if (watermark) fields["watermark"] = *watermark;
  if (!strategy.empty()) fields["strategy"] = strategy;
  if (!error.empty()) fields["error"] = error;
  if (!sqlstate.empty()) fields["sqlstate"] = sqlstate;
  return pg::ToJson(fields);
}

int64 NextRunId() { return Query("SELECT nextval('tablesync.run_id')").Number(); }

void LogRun(const std::string& record_json) {
  const core::Options fields = pg::FromJson(record_json);
  Query("DELETE FROM tablesync.run WHERE run_id = $1::bigint AND job = $2 AND instance = $3",
        {fields.at("run_id"), fields.at("job"), fields.at("instance")});
  // Anyone may listen, so the message has no watermark or error text.
  Query(R"(
      WITH logged AS (
        INSERT INTO tablesync.run
        SELECT * FROM jsonb_populate_record(NULL::tablesync.run, $1::jsonb) RETURNING *)
      SELECT pg_notify('tablesync', jsonb_build_object(
        'run_id', run_id, 'job', job, 'status', status, 'rows_read', rows_read,
        'rows_inserted', rows_inserted, 'rows_updated', rows_updated, 'rows_deleted', rows_deleted,
        'values_changed', values_changed, 'sqlstate', sqlstate)::text)
      FROM logged WHERE status <> 'running')",
        {record_json});
  if (IsolationUsesXactSnapshot()) return;  // a row that another run expired would fail this one
  Query(R"(
      DELETE FROM tablesync.run WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM tablesync.run
        WHERE job = $1 AND run_id <> $2::bigint AND status <> 'running'
          AND started_at < now() - $3::integer * interval '1 minute'
        FOR UPDATE SKIP LOCKED)) AND $3::integer >= 0)",
        {fields.at("job"), fields.at("run_id"), std::to_string(log_retention_minutes)});
}

RunRecords LoadRun(int64 run_id, const pg::Value& instance) {
  RunRecords records;
  for (const pg::Values& row : Query(R"(
      SELECT job, coalesce((SELECT new_name FROM tablesync.renamed_role WHERE stored_name = owner), owner),
             CASE WHEN status <> 'running' OR tablesync.is_live(worker) THEN status ELSE 'interrupted' END,
             rows_read, rows_inserted, rows_updated, rows_deleted,
             values_changed, watermark,
             (extract(epoch FROM coalesce(duration, clock_timestamp() - started_at)) * 1e6)::bigint,
             instance, strategy
      FROM tablesync.run WHERE run_id = $1::bigint AND instance = coalesce($2, instance)
      ORDER BY finished_at, job)",
                                     {std::to_string(run_id), instance})
                                   .rows) {
    RunRecord& record = records.emplace_back();
    record.run_id = run_id;
    record.job = *row[0];
    record.owner = *row[1];
    record.status = *row[2];
    record.rows_read = std::stoll(*row[3]);
    record.rows_inserted = std::stoll(*row[4]);
    record.rows_updated = std::stoll(*row[5]);
    record.rows_deleted = std::stoll(*row[6]);
    record.values_changed = std::stoll(*row[7]);
    record.watermark = row[8];
    record.microseconds = std::stoll(*row[9]);
    record.instance = *row[10];
    record.strategy = row[11].value_or("");
  }
  return records;
}

int64 BecomeLiveWorker() {
  const int64 worker = Query("SELECT nextval('tablesync.worker_id')").Number();
  pg::LockForSession(pg::LockSpace::kRun, std::to_string(worker));
  return worker;
}

bool IsLive(int64 worker) {
  // A worker that has finished since the caller's snapshot was not interrupted either.
  return pg::IsLockedExclusively(pg::LockSpace::kRun, std::to_string(worker)) ||
         Query("SELECT FROM tablesync.run WHERE status = 'running' AND worker = $1::bigint LIMIT 1",
               {std::to_string(worker)})
                 .processed == 0;
}

std::vector<int> LiveWorkerPids(const std::string& job) {
  std::vector<int> pids;
  for (const pg::Values& row :
       Query("SELECT DISTINCT worker, pid FROM tablesync.run WHERE status = 'running' AND job = $1",
             {job})
           .rows) {
    if (pg::IsLockedExclusively(pg::LockSpace::kRun, *row[0])) pids.push_back(std::stoi(*row[1]));
  }
  return pids;
}

void MarkInterruptedRuns() {
  Query(R"(
      UPDATE tablesync.run
      SET status = 'interrupted', finished_at = clock_timestamp(), sqlstate = '57P01',
          error = 'the worker or the server stopped during the run'
      WHERE status = 'running' AND NOT tablesync.is_live(worker))");
}

void ExpireRuns() {
  // A job's last record stays, because its schedule counts from it.
  Query(R"(
      DELETE FROM tablesync.run WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM tablesync.run r
        WHERE started_at < now() - $1::integer * interval '1 minute' AND status <> 'running'
          AND (EXISTS (SELECT FROM tablesync.run l WHERE l.job = r.job AND l.started_at > r.started_at)
               OR NOT EXISTS (SELECT FROM tablesync.definition WHERE name = r.job))
        FOR UPDATE SKIP LOCKED)) AND $1::integer >= 0)",
        {std::to_string(log_retention_minutes)});
}

void ForgetPutOffRuns(const std::string& job) {
  Query(R"(
      DELETE FROM tablesync.run WHERE strategy = $2 AND (run_id, job, instance) IN (
        SELECT run_id, job, instance FROM tablesync.run WHERE job = $1 ORDER BY started_at DESC LIMIT 2))",
        {job, kPutOff});
}

History LoadHistory(const Definition& job) {
  const pg::Result found = Query(R"(
      WITH attempt AS NOT MATERIALIZED (
        SELECT * FROM tablesync.run WHERE job = $1 AND started_at >= $2::timestamptz
          AND NOT was_fresh)
      SELECT last.started_at, last.finished_at, failures.total,
             CASE WHEN last.status IN ('failed', 'interrupted') THEN last.retry + 1 ELSE 0 END,
        CASE latest.strategy WHEN $3 THEN latest.finished_at END
      FROM (SELECT * FROM tablesync.run WHERE job = $1 ORDER BY started_at DESC LIMIT 1) latest
        LEFT JOIN (SELECT * FROM attempt ORDER BY started_at DESC LIMIT 1) last ON true,
           (SELECT count(*) total FROM attempt
            WHERE (status IN ('failed', 'interrupted')
                   OR status = 'running' AND NOT tablesync.is_live(worker))
              AND started_at > coalesce((SELECT max(started_at) FROM attempt
                                         WHERE status = 'succeeded'), '-infinity')) failures)",
                                 {job.name, pg::TimeText(job.defined_at), kPutOff});
  if (found.rows.empty()) return {};
  const pg::Values& row = found.rows[0];
  return {.last_attempt = ToTime(row[0]),
          .last_finish = ToTime(row[1]),
          .put_off_at = ToTime(row[4]),
          .is_running = !LiveWorkerPids(job.name).empty(),
          .consecutive_failures = std::stoi(*row[2]),
          .failed_tries = std::stoi(*row[3])};
}

}  // namespace tablesync::catalog
