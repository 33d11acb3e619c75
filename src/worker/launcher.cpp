#include "worker/launcher.h"

#include "pg/session.h"
#include "worker/shared.h"
#include "worker/spawn.h"

namespace tablesync::worker {
namespace {

constexpr int kRestartSeconds = 2;
constexpr int64 kRetryPause = USECS_PER_SEC;
constexpr int64 kListingPeriod = USECS_PER_MINUTE;  // finds databases copied from a template
constexpr int64 kCleaningPeriod = USECS_PER_HOUR;

std::set<Oid> ListDatabases() {
  std::set<Oid> databases;
  pg::Transaction([&] {
    Relation catalog = pg::Call(table_open, DatabaseRelationId, AccessShareLock);
    TableScanDesc scan = pg::Call(table_beginscan_catalog, catalog, 0, nullptr);
    while (HeapTuple row = pg::Call(heap_getnext, scan, ForwardScanDirection)) {
      const auto* database = reinterpret_cast<Form_pg_database>(GETSTRUCT(row));
      const bool is_half_dropped = database->datconnlimit < -1;
      if (database->datallowconn && !database->datistemplate && !is_half_dropped) {
        databases.insert(database->oid);
      }
    }
    pg::Call(table_endscan, scan);
    pg::Call(table_close, catalog, AccessShareLock);
  });
  return databases;
}

class Launcher {
 public:
  [[noreturn]] void Run() {
    for (;;) {
      if (ConfigReloadPending != 0) {
        ConfigReloadPending = 0;
        pg::Call(ProcessConfigFile, PGC_SIGHUP);
        databases_.clear();
        listed_at_ = 0;
      }
      CollectScheduler();
      const TimestampTz wake_at = scheduler_enabled ? Step() : kNever;
      const TimestampTz now = GetCurrentTimestamp();
      pg::WaitForLatch(
          TimestampDifferenceMilliseconds(now, std::min(wake_at, now + kListingPeriod)));
    }
  }

 private:
  struct Database {
    Due due;
    TimestampTz cleaned_at = 0;
  };

  void CollectScheduler() {
    pid_t pid = 0;
    if (scheduler_ == nullptr || pg::Call(GetBackgroundWorkerPid, scheduler_, &pid) != BGWH_STOPPED)
      return;
    pfree(std::exchange(scheduler_, nullptr));
    const TimestampTz now = GetCurrentTimestamp();
    const Due reported = TakeReport().value_or(
        Due{.any = now + 2 * kRetryPause, .continuous = now + 2 * kRetryPause});
    const auto found = databases_.find(scheduled_);
    if (found == databases_.end()) return;
    Due& due = found->second.due;
    due = {.any = std::min({due.any, reported.any, now + kCleaningPeriod}),
           .continuous = std::min(due.continuous, reported.continuous)};
  }

  void Refresh(TimestampTz now) {
    const Notices notices = TakeNotices();
    for (const Oid changed : notices.changed) {
      Due& due = databases_[changed].due;
      due = {.any = std::min(due.any, now), .continuous = std::min(due.continuous, now)};
    }
    if (notices.all_changed) databases_.clear();
    const bool any_due = std::any_of(databases_.begin(), databases_.end(), [&](const auto& entry) {
      return entry.second.due.any <= now;
    });
    if (!notices.all_changed && now - listed_at_ < kListingPeriod &&
        (!any_due || scheduler_ != nullptr))
      return;
    const std::set<Oid> existing = ListDatabases();
    std::erase_if(databases_, [&](const auto& entry) {
      const bool is_gone = !existing.contains(entry.first);
      if (is_gone) NoteFrequentJobs(entry.first, false);
      return is_gone;
    });
    for (const Oid database : existing) databases_.try_emplace(database);
    listed_at_ = now;
  }

  // Returns when to look again. A scheduler or worker that ends also wakes us.
  TimestampTz Step() {
    const TimestampTz now = GetCurrentTimestamp();
    Refresh(now);
    const bool has_free_worker = HasFreeWorker();
    const auto due_of = [&](const Database& database) {
      return has_free_worker ? database.due.any : database.due.continuous;
    };
    auto earliest = databases_.end();
    TimestampTz others_due = kNever;
    for (auto entry = databases_.begin(); entry != databases_.end(); ++entry) {
      if (scheduler_ != nullptr && entry->first == scheduled_) continue;
      others_due = std::min(others_due, entry->second.due.any);
      if (earliest == databases_.end() || due_of(entry->second) < due_of(earliest->second))
        earliest = entry;
    }
    SetOthersDue(others_due);
    if (scheduler_ != nullptr || earliest == databases_.end()) return kNever;
    if (due_of(earliest->second) > now) return due_of(earliest->second);
    const TimestampTz next =
        StartScheduler(earliest->first, earliest->second) ? kNever : now + kRetryPause;
    earliest->second.due = {.any = next, .continuous = next};
    return now;
  }

  bool StartScheduler(Oid oid, Database& database) {
    bool is_locked = false;
    pg::Transaction([&] { is_locked = IsDatabaseLocked(oid); });
    if (is_locked) return false;
    BackgroundWorker worker = DescribeWorker("tablesync_scheduler_main", "scheduler");
    worker.bgw_main_arg = ObjectIdGetDatum(oid);
    worker.bgw_notify_pid = MyProcPid;
    const bool cleans = GetCurrentTimestamp() - database.cleaned_at >= kCleaningPeriod;
    worker.bgw_extra[0] = static_cast<char>(cleans);
    if (!pg::Call(RegisterDynamicBackgroundWorker, &worker, &scheduler_)) {
      if (!std::exchange(lacks_slot_, true)) {
        pg::Warn("scheduled jobs are put off: no background worker slot is free",
                 "Raise max_worker_processes.");
      }
      return false;
    }
    if (cleans) database.cleaned_at = GetCurrentTimestamp();
    lacks_slot_ = false;
    scheduled_ = oid;
    return true;
  }

  std::map<Oid, Database> databases_;
  TimestampTz listed_at_ = 0;
  BackgroundWorkerHandle* scheduler_ = nullptr;
  Oid scheduled_ = InvalidOid;
  bool lacks_slot_ = false;
};

}  // namespace

void RegisterLauncher() {
  BackgroundWorker worker = DescribeWorker("tablesync_launcher_main", "launcher");
  worker.bgw_restart_time = kRestartSeconds;
  pg::Call(RegisterBackgroundWorker, &worker);
}

bool IsDatabaseLocked(Oid database) {
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
  if (pg::Call(LockAcquire, &tag, RowExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
    return true;
  pg::Call(LockRelease, &tag, RowExclusiveLock, false);
  return false;
}

extern "C" PGDLLEXPORT void tablesync_launcher_main(Datum /*argument*/) {
  pg::Entry([] {
    pqsignal(SIGTERM, die);
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    BackgroundWorkerUnblockSignals();
    pg::Call(BackgroundWorkerInitializeConnection, nullptr, nullptr, 0);
    BecomeLauncher();
    Launcher().Run();
  });
}

}  // namespace tablesync::worker
