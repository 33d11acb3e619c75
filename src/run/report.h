// What a run's jobs have done, on its way to the log. Steps add to a job's result; what they must
// tell each other travels in their return values.
#pragma once

#include "catalog/run_log.h"
#include "job/job.h"
#include "source/connection.h"
#include "target/writer.h"

namespace tablesync::run {

enum class Status { kRunning, kSucceeded, kSkipped };

// Of one job in one attempt.
struct JobResult {
  Status status = Status::kRunning;
  bool was_fresh = false;   // skipped because it was paused or not due
  bool has_failed = false;  // the error that ended the attempt came from this job
  std::string strategy;
  source::ReadStats read;
  target::Written written;
  int64 rejected = 0;
  bool is_by_log = false;
  pg::Value watermark;
  int64 microseconds = 0;
};

struct Report {
  Report(const job::Jobs& jobs, const pg::Value& instance, std::optional<int64> run_id,
         const std::string& started_by);

  // The records as they are if the attempt commits.
  [[nodiscard]] catalog::RunRecords WithResults() const;

  // One of these ends an attempt. Nothing of a failed one remains in the target, but what it read
  // and how long it took are worth knowing.
  void Commit();
  void Retry();
  void Fail(const core::Error& error, const char* status = "failed");

  catalog::RunRecords records;     // one for each job, with the totals of the committed chunks
  std::vector<JobResult> results;  // of the attempt that is under way
};

void Log(const catalog::RunRecords& records);

}  // namespace tablesync::run
