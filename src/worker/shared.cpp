#include "worker/shared.h"

#include "pg/memory.h"

namespace tablesync::worker {

int max_workers = 4;
bool scheduler_enabled = true;

namespace {

struct Shared {
  slock_t lock;
  Latch* launcher;
  Latch* scheduler;
  Oid scheduled_database;
  bool definitions_changed;  // in that database
  uint64 generation;
  int busy_workers;
  int lasting_workers;    // among those
  Oid frequent_database;  // the last one that was seen to have jobs with short intervals
  TimestampTz others_due;
  bool has_report;
  Due report;
  std::size_t changed_count;  // may exceed the array
  std::array<Oid, 64> changed;
};

Shared* shared = nullptr;
bool notices_at_commit = false;
bool is_lasting = false;

// `body` only reads and writes fields.
template <typename Body>
auto Locked(Body body) {
  SpinLockAcquire(&shared->lock);
  auto result = body();
  SpinLockRelease(&shared->lock);
  return result;
}

template <typename Value>
Value Exchange(Value& field, Value value) {
  return Locked([&] { return std::exchange(field, value); });
}

void NoticeChange(bool of_definitions) {
  const auto latches = Locked([&] {
    shared->generation += static_cast<uint64>(of_definitions);
    if (shared->scheduled_database == MyDatabaseId) shared->definitions_changed |= of_definitions;
    auto* end = shared->changed.begin() + std::min(shared->changed_count, shared->changed.size());
    if (std::find(shared->changed.begin(), end, MyDatabaseId) == end) {
      if (end != shared->changed.end()) *end = MyDatabaseId;
      ++shared->changed_count;
    }
    return std::array{shared->launcher, shared->scheduler};
  });
  for (Latch* latch : latches) {
    if (latch != nullptr) SetLatch(latch);
  }
}

// Under the lock.
bool LeavesWorkerFree() {
  return !OidIsValid(shared->frequent_database) || shared->lasting_workers + 1 < max_workers;
}

void OnTransactionEnd(XactEvent event, void* /*argument*/) {
  if (event == XACT_EVENT_COMMIT && notices_at_commit) NoticeChange(true);
  if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT) notices_at_commit = false;
}

void OnWorkerExit(int /*code*/, Datum was_counted) {
  Locked([&] {
    shared->lasting_workers -= static_cast<int>(is_lasting);
    return shared->busy_workers -= DatumGetInt32(was_counted);
  });
  NoticeChange(false);
}

}  // namespace

std::size_t SharedMemorySize() { return sizeof(Shared); }

void AttachSharedMemory() { shared = pg::SharedStruct<Shared>("pg_tablesync workers"); }

bool IsPreloaded() { return shared != nullptr; }

void NoticeChangeAtCommit() {
  static bool is_registered = false;
  if (!IsPreloaded()) return;
  if (!std::exchange(is_registered, true))
    pg::Call(RegisterXactCallback, OnTransactionEnd, nullptr);
  notices_at_commit = true;
}

uint64 DefinitionsGeneration() {
  return Locked([] { return shared->generation; });
}

void NoticeExit(bool counts_as_busy) {
  if (!IsPreloaded()) return;
  // Runs after the process has given up its locks, so the scheduler sees that the run is over.
  pg::Call(on_shmem_exit, OnWorkerExit, Int32GetDatum(static_cast<int>(counts_as_busy)));
  Locked([&] { return shared->busy_workers += static_cast<int>(counts_as_busy); });
}

bool HasFreeWorker() {
  return Locked([] { return shared->busy_workers; }) < max_workers;
}

bool HasRoomForLastingRun() { return max_workers == 1 || Locked(LeavesWorkerFree); }

bool BecomeLasting(bool insists) {
  return is_lasting || Locked([&] {
           is_lasting = insists || LeavesWorkerFree();
           shared->lasting_workers += static_cast<int>(is_lasting);
           return is_lasting;
         });
}

void BecomeLauncher() { Exchange(shared->launcher, MyLatch); }

Notices TakeNotices() {
  const auto [count, databases] =
      Locked([] { return std::pair(std::exchange(shared->changed_count, 0), shared->changed); });
  return {{databases.begin(), databases.begin() + std::min(count, databases.size())},
          count > databases.size()};
}

void SetOthersDue(TimestampTz time) { Exchange(shared->others_due, time); }

std::optional<Due> TakeReport() {
  return Locked([] {
    return std::exchange(shared->has_report, false) ? std::optional(shared->report) : std::nullopt;
  });
}

bool BecomeScheduler() {
  // A launcher that was restarted does not know of its predecessor's scheduler.
  const bool is_only_one = Locked([] {
    if (shared->scheduler != nullptr) return false;
    shared->scheduler = MyLatch;
    shared->scheduled_database = MyDatabaseId;
    return true;
  });
  if (!is_only_one) return false;
  pg::Call(
      on_shmem_exit,
      [](int /*code*/, Datum /*argument*/) { Exchange<Latch*>(shared->scheduler, nullptr); }, 0);
  return true;
}

bool TakeDefinitionsChanged() { return Exchange(shared->definitions_changed, false); }

void NoteFrequentJobs(Oid database, bool has_any) {
  Locked([&] {
    if (has_any || shared->frequent_database == database)
      shared->frequent_database = has_any ? database : InvalidOid;
    return shared->frequent_database;
  });
}

bool AreOthersWaiting() {
  return Locked([] { return shared->others_due; }) <= GetCurrentTimestamp();
}

void Report(Due next_due) {
  Locked([&] {
    shared->report = next_due;
    return shared->has_report = true;
  });
}

}  // namespace tablesync::worker
