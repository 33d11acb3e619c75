// Starts the due jobs of one database, reports when the next one is due, and exits. It does not
// stay, because an idle connection would block DROP DATABASE and CREATE DATABASE ... TEMPLATE.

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

struct Entry {
  job::Job job;
  catalog::History history;
  TimestampTz due = kNever;
};

// The targets of a group that is not atomic start one by one, and share a run id.
struct GroupRun {
  int64 run_id = 0;
  TimestampTz started_at = 0;
  std::set<std::string> jobs;
};

class Scheduler {
 public:
  TimestampTz Run() {
    pg::Transaction([this] { Load(); });
    TimestampTz active_at = GetCurrentTimestamp();
    for (;;) {
      try {
        while (HasFreeWorker() && NextDue() <= GetCurrentTimestamp()) {
          pg::Transaction([this] { StartLongestDue(); });
          active_at = GetCurrentTimestamp();
        }
      } catch (const Error& error) {
        pg::Warn("scheduled jobs are put off: " + error.message, error.hint);
        return GetCurrentTimestamp() + kPause;
      }
      const TimestampTz leave_at = TimestampTzPlusMilliseconds(active_at, kLingerMilliseconds);
      if (!MayStay() || GetCurrentTimestamp() >= leave_at || NextDue() > leave_at) return NextDue();
      pg::WaitForLatch(TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
                                                       HasFreeWorker() ? NextDue() : leave_at));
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
    if (!catalog::IsCurrent()) return;  // the update script wakes us
    is_restoring_ = catalog::IsBeingRestored();
    if (is_restoring_) return;
    catalog::MarkInterruptedRuns();
    if (MyBgworkerEntry->bgw_extra[0] != 0) catalog::ExpireRuns();
    const catalog::Definitions definitions = catalog::AllDefinitions();
    std::map<pg::Value, std::optional<catalog::Definition>> groups;
    for (const catalog::Definition& definition : definitions) {
      if (definition.is_group) groups[definition.name] = definition;
    }
    for (const catalog::Definition& definition : definitions) {
      if (definition.is_group) continue;
      Update(entries_.emplace_back(Entry{{definition, groups[definition.group_name()]}}));
    }
  }

  static void Update(Entry& entry) {
    entry.history = catalog::LoadHistory(entry.job.definition);
    entry.due = kNever;
    if (entry.history.is_running) return;
    try {
      pg::Subtransaction(
          [&] { entry.due = run::NextRun(entry.job, entry.history).value_or(kNever); });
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

  [[nodiscard]] TimestampTz NextDue() const {
    if (is_restoring_) return GetCurrentTimestamp() + kPause;
    TimestampTz next = kNever;
    for (const Entry& entry : entries_) next = std::min(next, entry.due);
    return next;
  }

  [[nodiscard]] run::AtomicRun AtomicRunOf(const Entry& first) const {
    job::Jobs related;
    std::set<std::string> due;
    for (const Entry& entry : entries_) {
      const catalog::Definition& job = entry.job.definition;
      if (!run::MayRunTogether(first.job, entry.job) || entry.history.is_running ||
          !job.is_enabled())
        continue;
      related.push_back(entry.job);
      if (entry.due <= GetCurrentTimestamp()) due.insert(job.name);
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
    Entry& first = *std::min_element(entries_.begin(), entries_.end(),
                                     [](const Entry& a, const Entry& b) { return a.due < b.due; });
    Update(first);  // someone may have run it meanwhile
    if (first.due > GetCurrentTimestamp()) return;
    const run::AtomicRun atomic_run = AtomicRunOf(first);
    const int tries = first.history.failed_tries;
    const GroupRun& group_run = JoinGroupRun(first.job);
    Task task{.run_id = group_run.run_id,
              .started_by = "scheduler",
              .is_scheduled = true,
              .retry = tries <= first.job.definition.retries() ? tries : 0,
              .is_of_group =
                  first.job.LevelOf("schedule") == job::Level::kGroup && group_run.jobs.size() == 1,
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
