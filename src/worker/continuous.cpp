#include "worker/continuous.h"

#include "catalog/version.h"
#include "define/new_tables.h"
#include "pg/session.h"
#include "run/due.h"
#include "worker/launcher.h"
#include "worker/shared.h"

namespace tablesync::worker {
namespace {

using core::Error;

constexpr int64 kShortestPeriod = 100'000;  // of attempts, so that each has a batch of changes
constexpr int64 kShortestIdlePeriod = 5 * USECS_PER_SEC;
// Without a change, the pause before the next attempt is this many times the length of one.
constexpr int64 kIdleShare = 300;
constexpr int64 kRecordPeriod = USECS_PER_MINUTE;
constexpr long kLookMilliseconds = 1000;

// What a worker cannot follow: if this changes, it must end and another start.
std::set<std::string> Outline(const job::Jobs& jobs) {
  std::set<std::string> outline;
  for (const job::Job& job : jobs) {
    outline.insert(pg::ToJson({{"job", job.name()},
                               {"owner", job.definition.owner},
                               {"source", job.definition.Option("source").value_or("")},
                               {"group", job.definition.group_name().value_or("")}}));
  }
  return outline;
}

// The jobs that the scheduler would now start together with this one.
job::Jobs ContinuousWith(const std::string& name) {
  const auto first = catalog::IsCurrent() ? catalog::FindDefinition(name) : std::nullopt;
  if (!first || first->is_group) return {};
  const job::Job job = job::JobOf(*first);
  job::Jobs related;
  std::set<std::string> due;
  for (const catalog::Definition& other : job.IsInAtomicGroup()
                                              ? catalog::JobsOfGroup(job.group->name)
                                              : catalog::JobsOfTarget(job.target())) {
    const job::Job candidate = job::JobOf(other);
    if (!run::MayRunTogether(job, candidate) || candidate.IsPaused() ||
        !run::IsContinuous(candidate))
      continue;
    related.push_back(candidate);
    due.insert(candidate.name());
  }
  return due.contains(name) ? run::ScheduledRunOf(job, related, due).jobs : job::Jobs();
}

class ContinuousRun {
 public:
  ContinuousRun(const run::AtomicRun& atomic_run, run::Report& report)
      : run_(atomic_run),
        report_(report),
        has_fallen_back_(report.records.size()),
        has_run_(report.records.size()) {}

  void Run() {
    std::optional<Error> error;
    try {
      while (IsWanted()) {
        Attempt();
        AwaitChange();
      }
    } catch (const Error& caught) {
      error = caught;
    }
    pool_.Close();
    const pg::HeldInterrupts held;
    // A job that is dropped or moved under an attempt makes that fail.
    if (error && IsWanted()) {
      report_.Fail(*error);
      pg::Warn(error->message, error->hint, error->detail);
    } else {
      for (std::size_t i = 0; i < has_run_.size(); ++i)
        report_.records[i].status = has_run_[i] ? "succeeded" : "skipped";
    }
    pg::Transaction([this] { run::Log(report_.records); });
  }

 private:
  bool IsWanted() {
    if (ConfigReloadPending != 0) {
      ConfigReloadPending = 0;
      pg::Call(ProcessConfigFile, PGC_SIGHUP);
    }
    const uint64 generation = DefinitionsGeneration();
    is_wanted_ = is_wanted_ && scheduler_enabled;
    pg::Transaction([&] {
      is_wanted_ = is_wanted_ && !IsDatabaseLocked(MyDatabaseId);
      if (is_wanted_ && std::exchange(generation_, generation) != generation)
        is_wanted_ = Outline(ContinuousWith(run_.jobs.front().name())) == Outline(run_.jobs);
    });
    return is_wanted_;
  }

  void Attempt() {
    started_at_ = GetCurrentTimestamp();
    const bool ends_records =
        !has_succeeded_ || started_at_ - report_.records.front().started_at >= kRecordPeriod;
    const job::Job& first = run_.jobs.front();
    if (ends_records && first.LevelOf("schedule") == job::Level::kGroup) {
      pg::Transaction([&] { define::FollowTables(*first.group); });
      if (!IsWanted()) return;
    }
    catalog::RunRecords next;
    run::RunOptions options{
        .if_due = true,
        .keeps_others_waiting = true,
        .sync_mode = "on",
        .kept_connections = &pool_,
        .reports_new_tables = ends_records,
        .log = [&](const run::Report& attempt) { next = Log(attempt, ends_records); }};
    run::Report attempt(run_.jobs, std::nullopt, report_.records.front().run_id,
                        report_.records.front().started_by);
    for (run::Waiting waiting;;) {
      run::Outcome outcome;
      pg::Transaction([&] { outcome = run::RunAtomically(run_, options, attempt); });
      if (outcome.blocked) {
        pg::Transaction(
            [&] { outcome.error = waiting.Await(*outcome.blocked, run_, options, attempt); });
      }
      if (outcome.error) throw Error(*outcome.error);
      if (!outcome.blocked) break;
    }
    report_.records = std::move(next);
    has_succeeded_ = true;
    for (std::size_t i = 0; i < has_run_.size(); ++i)
      has_run_[i] = attempt.results[i].status == run::Status::kSucceeded;
    length_ = GetCurrentTimestamp() - started_at_;
    shortest_ = std::min(shortest_, length_);
    was_by_log_ = std::all_of(attempt.results.begin(), attempt.results.end(),
                              [](const run::JobResult& result) { return result.is_by_log; });
  }

  // Adds an attempt to the running records, or ends those and begins others. Returns the ones that
  // run.
  catalog::RunRecords Log(const run::Report& attempt, bool ends_records) {
    run::Report totals = report_;
    totals.results = attempt.results;
    catalog::RunRecords records = totals.WithResults();
    const std::optional<int64> next_id =
        ends_records ? std::optional(catalog::NextRunId()) : std::nullopt;
    for (std::size_t i = 0; i < records.size(); ++i) {
      catalog::RunRecord& record = records[i];
      const run::JobResult& result = attempt.results[i];
      // A record keeps the strategy of an attempt that could not use the log, since that says why.
      if (has_fallen_back_[i] && result.is_by_log) record.strategy = report_.records[i].strategy;
      has_fallen_back_[i] = !ends_records && (has_fallen_back_[i] || !result.is_by_log);
      if (ends_records) {
        run::Log({record});
        record = {.run_id = next_id,
                  .job = record.job,
                  .owner = record.owner,
                  .started_by = record.started_by,
                  .worker = record.worker,
                  .rows_rejected = record.rows_rejected,
                  .started_at = GetCurrentTimestamp(),
                  .strategy = result.strategy};
      }
      record.status = "running";
      record.was_fresh = false;
      if (ends_records || result.read.rows_read + result.written.deleted > 0 ||
          record.strategy != report_.records[i].strategy)
        run::Log({record});
    }
    return records;
  }

  void AwaitChange() {
    pg::Call(pgstat_report_activity, STATE_IDLE, "waiting for changes");
    // After a comparison the source gets a rest.
    const TimestampTz earliest =
        started_at_ +
        std::max(kShortestPeriod,
                 was_by_log_ ? 0 : std::min(2 * length_, length_ + kShortestIdlePeriod));
    const TimestampTz latest =
        GetCurrentTimestamp() +
        std::clamp(kIdleShare * shortest_, kShortestIdlePeriod, kRecordPeriod);
    bool has_change = false;
    while (GetCurrentTimestamp() < (has_change ? earliest : latest)) {
      const long left =
          TimestampDifferenceMilliseconds(GetCurrentTimestamp(), has_change ? earliest : latest);
      const pg::ScratchMemory memory;
      if (has_change) {
        pg::WaitForLatch(std::min(left, kLookMilliseconds));
      } else {
        has_change = pool_.AwaitChange(std::min(left, kLookMilliseconds));
      }
      const uint64 generation = *generation_;
      if (!has_change && (!IsWanted() || generation != generation_)) return;
    }
  }

  const run::AtomicRun& run_;
  run::Report& report_;
  source::Pool pool_{/*is_kept=*/true};
  std::vector<bool> has_fallen_back_;  // for each running record
  std::vector<bool> has_run_;          // in the last attempt; a job whose table is gone is skipped
  std::optional<uint64> generation_;
  bool is_wanted_ = true;
  bool has_succeeded_ = false;
  bool was_by_log_ = false;
  TimestampTz started_at_ = 0;  // of the last attempt
  int64 length_ = 0;
  int64 shortest_ = kRecordPeriod;  // of all attempts, so about that of one without a change
};

}  // namespace

void RunContinuously(const run::AtomicRun& atomic_run, run::Report& report) {
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  ContinuousRun(atomic_run, report).Run();
}

}  // namespace tablesync::worker
