#include "run/running_job.h"

#include "pg/session.h"

namespace tablesync::run {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

void AddHint(Error& error, const source::ReadStats& read) {
  if (error.sqlstate == sqlstate::kLimitExceeded && !read.oversized.empty()) {
    error.detail = read.oversized;
    error.hint = read.oversized_hint;
    error.blames_row = true;
  }
  if (!error.hint.empty()) return;
  if (error.sqlstate == sqlstate::kUniqueViolation) {
    error.hint =
        "If rows swap unique values, make that constraint DEFERRABLE. If the source allows "
        "repeats, drop it.";
  } else if (error.sqlstate == sqlstate::kForeignKeyViolation) {
    error.hint = "Sync both tables in one atomic group, or drop the foreign key.";
  }
}

}  // namespace

void RunningJob::Skip(const std::string& why) const {
  result.status = Status::kSkipped;
  result.strategy = why;
  result.watermark = LoadCheckpoint().watermark;
}

void RunningJob::Phase(const char* name,
                       const std::function<void(catalog::Progress&)>& body) const {
  const TimestampTz attempt_start = GetCurrentTimestamp() - result.microseconds;
  const TimestampTz job_start = attempt_start - logged.microseconds;
  const pg::Settings settings(job::FixedSettings(job.definition));
  // A group's timeout is for the whole run; any other is for the time spent on this job.
  const pg::Value timeout = job.Inherited("timeout");
  const TimestampTz counts_from =
      job.LevelOf("timeout") == job::Level::kGroup ? options.started_at : job_start;
  const std::optional<TimestampTz> limit =
      timeout ? std::optional(pg::AddInterval(counts_from, *timeout)) : std::nullopt;
  const bool is_late = limit && *limit <= GetCurrentTimestamp();
  const pg::Deadline deadline(is_late ? std::nullopt : limit);
  catalog::Progress progress(logged, job_start, logged.rows_read + result.read.rows_read);
  progress.SetPhase(name);
  if (MyBgworkerEntry != nullptr) {
    pg::Call(pgstat_report_activity, STATE_RUNNING, (job.definition.Label() + ": " + name).c_str());
  }
  try {
    if (is_late) throw Error(sqlstate::kCanceled, "");
    body(progress);
  } catch (Error& error) {
    result.microseconds = GetCurrentTimestamp() - attempt_start;
    result.has_failed = true;
    if (error.sqlstate == sqlstate::kCanceled && (is_late || deadline.Fired())) {
      error = Error(sqlstate::kCanceled, "timed out after " + *timeout,
                    "Raise the timeout, or find what the run waited for.");
      error.ends_only_job = true;
    }
    const bool sets_aside = core::JobKeyword<bool>(definition().effective, "on_bad_row");
    AddHint(error, sets_aside ? source::ReadStats() : result.read);
    if (error.blames_row && !sets_aside)
      error.hint = core::Trim(error.hint +
                              " To sync the other rows meanwhile, set on_bad_row => 'set_aside'.");
    error.message = job.definition.Label() + ": " + error.message;
    throw;
  }
  result.microseconds = GetCurrentTimestamp() - attempt_start;
}

void RunningJob::Phase(const char* name, const std::function<void()>& body) const {
  Phase(name, [&](catalog::Progress& /*unused*/) { body(); });
}

RunningJobs StartJobs(const job::Jobs& jobs, const pg::Value& instance, const RunOptions& options,
                      Report& report) {
  RunningJobs started;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    started.push_back({.job = jobs[i],
                       .instance = instance,
                       .options = options,
                       .logged = report.records[i],
                       .result = report.results[i]});
  }
  return started;
}

}  // namespace tablesync::run
