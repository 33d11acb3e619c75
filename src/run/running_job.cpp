#include "run/running_job.h"

#include "catalog/checkpoints.h"
#include "catalog/schema_changes.h"
#include "job/scope_key.h"
#include "pg/session.h"
#include "run/describe.h"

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

// Not where the others would then remove its rows, or could not tell whether an instance exists.
bool MayGoOnWithout(const RunningJob& running) {
  const job::Job& job = running.job;
  const core::JobSpec spec(job.definition.effective);
  if (!running.options.skips_gone_tables || spec.on_schema_change == core::OnSchemaChange::kFail ||
      (job.group && job.group->root() == job.name()))
    return false;
  const catalog::Definitions others = job::JobsSharingRows(job.definition);
  return std::all_of(others.begin(), others.end(), [&](const catalog::Definition& other) {
    return job.DeleteModeWith(core::JobSpec(other.effective).policy) == core::DeleteMode::kOff;
  });
}

// Returns false, having skipped the job, if `body` finds that its table is gone.
bool Connecting(const RunningJob& running, const std::function<void()>& body) {
  bool exists = true;
  running.Phase("connecting", [&] {
    try {
      body();
    } catch (const source::TableGone& gone) {
      if (!MayGoOnWithout(running)) throw;
      const std::string why = "its table is gone";
      catalog::SaveStandingChanges(
          running.definition(),
          {{.change = "table gone",
            .name = pg::ResolveName(*running.definition().Option("source")).name,
            .detail = why + ": " + gone.message + ". " + gone.hint}},
          why);
      running.Skip(why);
      exists = false;
    }
  });
  return exists;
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

Readers ConnectJobs(const RunningJobs& jobs, source::Sources& sources) {
  Readers readers;
  for (const RunningJob& running : jobs) {
    std::unique_ptr<source::Reader>& reader = readers.emplace_back();
    Connecting(running, [&] {
      reader = std::make_unique<source::Reader>(running.definition().effective, sources,
                                                running.instance);
    });
  }
  return readers;
}

OpenJobs DescribeJobs(const RunningJobs& jobs, Readers readers, source::Sources& sources) {
  std::map<std::size_t, Described> described;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (!readers[i]) continue;
    Connecting(jobs[i],
               [&] { described.emplace(i, DescribeStored(jobs[i].definition(), *readers[i])); });
  }
  OpenJobs opened;
  for (const auto& entry : described) {
    const RunningJob& running = jobs[entry.first];
    running.Phase("connecting", [&] {
      job::Plan plan = PlanJob(entry.second, *readers[entry.first], running.instance);
      opened.push_back({running, std::move(readers[entry.first]), std::move(plan)});
    });
  }
  if (jobs.empty()) return opened;
  jobs.front().Phase("connecting", [&] {
    sources.CheckSnapshots();
    if (std::any_of(opened.begin(), opened.end(),
                    [](const OpenJob& job) { return job.reader->IsDirect(); }))
      sources.LimitWrapperWaits();
  });
  return opened;
}

}  // namespace tablesync::run
