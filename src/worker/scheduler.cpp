// Starts the due jobs of one database, reports when the next one is due, and exits. It does not
// stay, because an idle connection would block DROP DATABASE and CREATE DATABASE ... TEMPLATE.

#include "catalog/outside_writes.h"
#include "catalog/restore.h"
#include "catalog/version.h"
#include "pg/session.h"
#include "run/due.h"
#include "worker/job_worker.h"
#include "worker/launcher.h"
#include "worker/shared.h"

namespace tablesync::worker {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

// Waiting this long for more work is cheaper than starting again.
constexpr int kLingerMilliseconds = 500;
constexpr int64 kPause = USECS_PER_SEC;

constexpr int64 kPutOffFor = 5 * USECS_PER_SEC;
constexpr int64 kLongestQuickRun = 10 * USECS_PER_SEC;

struct Entry {
  // Whether its next run may take the worker that is kept free for frequent jobs.
  [[nodiscard]] bool IsQuick() const {
    return is_frequent &&
           history.last_finish.value_or(0) - history.last_attempt.value_or(0) < kLongestQuickRun;
  }

  // When it is due, or worth another look if there is no room for it now.
  [[nodiscard]] TimestampTz StartsAt() const {
    return is_continuous || IsQuick() || HasRoomForLastingRun()
               ? due
               : std::max(due, GetCurrentTimestamp() + kPause);
  }

  job::Job job;
  catalog::History history;
  TimestampTz due = kNever;
  bool is_frequent = false;
  bool is_continuous = false;
};

// The scopes of a group that is not atomic start one by one, and share a run id.
struct GroupRun {
  int64 run_id = 0;
  TimestampTz started_at = 0;
  std::set<std::string> jobs;
};

class Scheduler {
 public:
  Due Run() {
    pg::Transaction([this] { Load(); });
    TimestampTz active_at = GetCurrentTimestamp();
    for (;;) {
      try {
        while (NextStart() <= GetCurrentTimestamp()) {
          pg::Transaction([this] { StartLongestDue(); });
          active_at = GetCurrentTimestamp();
        }
      } catch (const Error& error) {
        pg::Warn("scheduled jobs are put off: " + error.message, error.hint);
        return {.any = GetCurrentTimestamp() + kPause,
                .continuous = GetCurrentTimestamp() + kPause};
      }
      const TimestampTz leave_at = TimestampTzPlusMilliseconds(active_at, kLingerMilliseconds);
      if (!MayStay() || GetCurrentTimestamp() >= leave_at || NextDue().any > leave_at)
        return NextDue();
      pg::WaitForLatch(
          TimestampDifferenceMilliseconds(GetCurrentTimestamp(), std::min(NextStart(), leave_at)));
      pg::Transaction([this] { TakeDefinitionsChanged() ? Load() : UpdateRunning(); });
    }
  }

 private:
  static bool MayStay() {
    bool is_locked = false;
    pg::Transaction([&] { is_locked = IsDatabaseLocked(MyDatabaseId); });
    return !is_locked && ConfigReloadPending == 0 && !AreOthersWaiting();
  }

  void Load() {
    TakeDefinitionsChanged();
    entries_.clear();
    if (!catalog::IsCurrent()) {  // the update script wakes us
      NoteFrequentJobs(MyDatabaseId, false);
      return;
    }
    is_restoring_ = catalog::IsBeingRestored();
    if (is_restoring_) return;
    catalog::MarkInterruptedRuns();
    if (MyBgworkerEntry->bgw_extra[0] != 0) {
      catalog::ExpireRuns();
      catalog::ForgetWritesOfDroppedTables();
    }
    std::map<pg::Value, std::optional<catalog::Definition>> groups{{std::nullopt, std::nullopt}};
    for (const catalog::Definition& job : catalog::JobsToSchedule()) {
      const pg::Value group = job.group_name();
      if (!groups.contains(group)) groups[group] = catalog::FindDefinition(*group);
      Update(entries_.emplace_back(Entry{{job, groups[group]}}));
    }
    NoteFrequentJobs(MyDatabaseId,
                     std::any_of(entries_.begin(), entries_.end(),
                                 [](const Entry& entry) { return entry.is_frequent; }));
  }

  static void Update(Entry& entry) {
    entry.history = catalog::LoadHistory(entry.job.definition);
    entry.due = kNever;
    try {
      pg::Subtransaction([&] {
        entry.is_frequent = run::IsFrequent(entry.job);
        entry.is_continuous = run::IsContinuous(entry.job);
        if (entry.history.is_running) return;
        entry.due = run::NextRun(entry.job, entry.history).value_or(kNever);
        if (entry.history.put_off_at)
          entry.due = std::max(entry.due, *entry.history.put_off_at + kPutOffFor);
      });
    } catch (const Error& error) {
      pg::Warn(entry.job.definition.Label() + " cannot be scheduled: " + error.message, error.hint);
    }
  }

  void UpdateRunning() {
    if (entries_.empty()) return;
    catalog::MarkInterruptedRuns();
    for (Entry& entry : entries_) {
      if (entry.history.is_running) Update(entry);
    }
  }

  [[nodiscard]] Due NextDue() const {
    Due next{.any = is_restoring_ ? GetCurrentTimestamp() + kPause : kNever, .continuous = kNever};
    for (const Entry& entry : entries_) {
      next.any = std::min(next.any, entry.StartsAt());
      if (entry.is_continuous) next.continuous = std::min(next.continuous, entry.StartsAt());
    }
    return next;
  }

  [[nodiscard]] TimestampTz NextStart() const {
    return HasFreeWorker() ? NextDue().any : NextDue().continuous;
  }

  [[nodiscard]] static bool AreRelated(const Entry& first, const Entry& other) {
    return run::MayRunTogether(first.job, other.job) && other.job.definition.is_enabled() &&
           other.is_continuous == first.is_continuous;
  }

  // Jobs that belong in one run wait while one of them runs, since apart they could remove each
  // other's rows. A continuous worker with only some of them will see that it lacks one, and end.
  void PutOffCompanionsOfRunning(const Entry& first) {
    job::Jobs related;
    std::set<std::string> running;
    for (const Entry& entry : entries_) {
      if (!AreRelated(first, entry)) continue;
      related.push_back(entry.job);
      if (entry.history.is_running) running.insert(entry.job.name());
    }
    if (running.empty()) return;
    const bool all_wait = first.is_continuous && first.job.IsInAtomicGroup();
    const std::set<std::string> companions = run::WithSameSchedule(related, running);
    for (Entry& entry : entries_) {
      if (all_wait ? AreRelated(first, entry) : companions.contains(entry.job.name()))
        entry.due = std::max(entry.due, GetCurrentTimestamp() + kPause);
    }
  }

  [[nodiscard]] run::AtomicRun AtomicRunOf(const Entry& first) const {
    job::Jobs related;
    std::set<std::string> due;
    for (const Entry& entry : entries_) {
      if (!AreRelated(first, entry) || entry.history.is_running) continue;
      related.push_back(entry.job);
      if (entry.is_continuous || entry.due <= GetCurrentTimestamp()) due.insert(entry.job.name());
    }
    return run::ScheduledRunOf(first.job, std::move(related), due);
  }

  const GroupRun& JoinGroupRun(const job::Job& job) {
    GroupRun& group_run = group_runs_[job.group ? job.group->name : job.name()];
    if (group_run.jobs.empty() || group_run.jobs.contains(job.name()) || job.IsInAtomicGroup()) {
      group_run = {.run_id = catalog::NextRunId(), .started_at = GetCurrentTimestamp()};
    }
    group_run.jobs.insert(job.name());
    return group_run;
  }

  void StartLongestDue() {
    const bool has_free_worker = HasFreeWorker();
    const auto start_of = [&](const Entry& entry) {
      return has_free_worker || entry.is_continuous ? entry.StartsAt() : kNever;
    };
    Entry& first = *std::min_element(
        entries_.begin(), entries_.end(),
        [&](const Entry& a, const Entry& b) { return start_of(a) < start_of(b); });
    Update(first);  // someone may have run it meanwhile
    PutOffCompanionsOfRunning(first);
    if (start_of(first) > GetCurrentTimestamp()) return;
    const run::AtomicRun atomic_run = AtomicRunOf(first);
    const int tries = first.history.failed_tries;
    const GroupRun& group_run = JoinGroupRun(first.job);
    Task task{.run_id = group_run.run_id,
              .started_by = "scheduler",
              .is_scheduled = !first.is_continuous,
              .is_continuous = first.is_continuous,
              .is_lasting = !first.is_continuous && !first.IsQuick(),
              .retry = tries <= first.job.definition.retries() ? tries : 0,
              .is_of_group = !first.is_continuous &&
                             first.job.LevelOf("schedule") == job::Level::kGroup &&
                             group_run.jobs.size() == 1,
              .started_at = std::max(group_run.started_at, first.due)};
    for (const job::Job& job : atomic_run.jobs) task.jobs.push_back(job.name());
    try {
      StartTask(task, first.job.definition.owner, [] { return !IsDatabaseLocked(MyDatabaseId); });
    } catch (const Error& error) {
      if (error.sqlstate == sqlstate::kConfigurationLimit ||
          error.sqlstate == sqlstate::kObjectInUse)
        throw;
      run::Report report(atomic_run.jobs, std::nullopt, task.run_id, task.started_by);
      report.Fail(error);
      for (catalog::RunRecord& record : report.records) record.retry = task.retry;
      run::Log(report.records);
    }
    for (Entry& entry : entries_) {
      if (core::Contains(task.jobs, entry.job.name())) Update(entry);
    }
  }

  std::vector<Entry> entries_;
  bool is_restoring_ = false;
  std::map<std::string, GroupRun> group_runs_;
};

}  // namespace

extern "C" PGDLLEXPORT void tablesync_scheduler_main(Datum database) {
  pg::Entry([&] {
    pqsignal(SIGTERM, die);
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    BackgroundWorkerUnblockSignals();
    pg::Call(BackgroundWorkerInitializeConnectionByOid, DatumGetObjectId(database), InvalidOid, 0);
    pg::UseWorkerDefaults();
    if (BecomeScheduler()) Report(Scheduler().Run());
  });
}

}  // namespace tablesync::worker
