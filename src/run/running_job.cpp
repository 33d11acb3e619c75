#include "run/running_job.h"

#include "pg/session.h"
#include "run/describe.h"

namespace tablesync::run {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

void AddHint(Error& error) {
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
    if (error.sqlstate == sqlstate::kCanceled && (is_late || deadline.Fired())) {
      error = Error(sqlstate::kCanceled, "timed out after " + *timeout,
                    "Raise the timeout, or find what the run waited for.");
      error.ends_only_job = true;
    }
    AddHint(error);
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

Readers ConnectJobs(const RunningJobs& jobs, source::Sources& sources) {
  Readers readers;
  for (const RunningJob& running : jobs) {
    running.Phase("connecting", [&] {
      readers.push_back(std::make_unique<source::Reader>(running.definition().effective, sources,
                                                         running.instance));
    });
  }
  return readers;
}

OpenJobs DescribeJobs(const RunningJobs& jobs, Readers readers, source::Sources& sources) {
  OpenJobs opened;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const RunningJob& running = jobs[i];
    running.Phase("connecting", [&] {
      job::Plan plan = DescribeAndPlan(running.definition(), *readers[i], running.instance,
                                       ForeignTable::kRefresh);
      opened.push_back({running, std::move(readers[i]), std::move(plan)});
    });
  }
  if (!jobs.empty()) jobs.front().Phase("connecting", [&] { sources.CheckSnapshots(); });
  return opened;
}

}  // namespace tablesync::run
