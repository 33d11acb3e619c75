// The log of runs.
#pragma once

#include "catalog/definitions.h"

namespace tablesync::catalog {

extern int log_retention_minutes;  // the setting tablesync.log_retention

// A row of the log: one job's part in one run.
struct RunRecord {
  std::optional<int64> run_id;
  std::string job;
  std::string instance;
  std::string owner;
  std::string started_by;
  std::string status;
  int retry = -1;          // if it fails, how many retries have been used; negative if it gets none
  int64 worker = 0;        // for a background run, the lock that is held while it lives
  bool was_fresh = false;  // skipped because it was paused or not due: no attempt
  int64 rows_read = 0;
  int64 rows_inserted = 0;
  int64 rows_updated = 0;
  int64 rows_deleted = 0;
  int64 values_changed = 0;
  int64 bytes_read = 0;
  int64 rows_rejected = 0;
  pg::Value watermark;
  TimestampTz started_at = 0;
  int64 microseconds = 0;
  std::string strategy;
  std::string error;
  std::string sqlstate;

  [[nodiscard]] std::string Duration() const;

  // A flat form that another process can log.
  [[nodiscard]] std::string Json() const;
};

using RunRecords = std::vector<RunRecord>;

int64 NextRunId();

// Replaces the run's earlier record. A finished run is announced, and expires the job's old ones.
void LogRun(const std::string& record_json);

// Of all instances, if none is given.
RunRecords LoadRun(int64 run_id, const pg::Value& instance = {});

// A record that says `running` is true only while its worker holds a lock, which no crash leaves
// behind.
int64 BecomeLiveWorker();
bool IsLive(int64 worker);
std::vector<int> LiveWorkerPids(const std::string& job);
void MarkInterruptedRuns();
void ExpireRuns();

// The strategy of a scheduled run that could not wait for a lock. Only the last one is kept.
inline constexpr const char* kPutOff =
    "put off, since it must wait for a lock and other jobs need its worker";
void ForgetPutOffRuns(const std::string& job);

struct History {
  std::optional<TimestampTz> last_attempt, last_finish;
  std::optional<TimestampTz> put_off_at;  // if that is how its last run ended
  bool is_running = false;
  int consecutive_failures = 0;
  int failed_tries = 0;  // of the last background run, if it failed and may be tried again
};

History LoadHistory(const Definition& job);

}  // namespace tablesync::catalog
