#include "catalog/progress.h"

#include "pg/session.h"

namespace tablesync::catalog {
namespace {

constexpr int kNoticeMilliseconds = 10'000;

// Small enough for the spare shared memory that a server has without preloading.
struct Board {
  slock_t lock;
  std::array<Activity, 64> slots;
};

Board* board = nullptr;
TimestampTz noticed_at = 0;  // kept across phases and jobs, each of which may be short

void FreeOwnSlots(int /*code*/, Datum /*argument*/) {
  SpinLockAcquire(&board->lock);
  for (Activity& slot : board->slots) {
    if (slot.pid == MyProcPid) slot.pid = 0;
  }
  SpinLockRelease(&board->lock);
}

Board& Attach() {
  static bool is_attached = false;
  if (is_attached) return *board;
  try {
    if (board == nullptr) pg::Subtransaction(AllocateProgressMemory);
  } catch (const core::Error& error) {
    if (error.sqlstate != core::sqlstate::kOutOfMemory) throw;
    // The lock table has taken the spare memory for good. Runs go on, unseen by other sessions.
    board = new Board{};
    SpinLockInit(&board->lock);
  }
  pg::Call(on_shmem_exit, FreeOwnSlots, 0);
  is_attached = true;
  return *board;
}

template <std::size_t kSize>
void Copy(std::array<char, kSize>& to, const std::string& text) {
  strlcpy(to.data(), pg::Clip(text, kSize - 1).c_str(), kSize);
}

}  // namespace

std::optional<double> Activity::Percent() const {
  if (rows_expected <= 0) return std::nullopt;
  // The total is an estimate, so only the end of the run is 100.
  return std::min(99.0,
                  100.0 * static_cast<double>(rows_read) / static_cast<double>(rows_expected));
}

std::size_t ProgressMemorySize() { return sizeof(Board); }

void AllocateProgressMemory() { board = pg::SharedStruct<Board>("pg_tablesync progress"); }

std::vector<Activity> Activities() {
  Board& shared = Attach();
  std::vector<Activity> activities(shared.slots.size());
  SpinLockAcquire(&shared.lock);
  std::copy(shared.slots.begin(), shared.slots.end(), activities.begin());
  SpinLockRelease(&shared.lock);
  std::erase_if(activities, [](const Activity& activity) {
    return activity.pid == 0 || activity.database != MyDatabaseId;
  });
  return activities;
}

Progress::Progress(const RunRecord& record, TimestampTz started_at, int64 rows_read) {
  noticed_at = std::max(noticed_at, record.started_at);
  shown_ = {.pid = MyProcPid,
            .database = MyDatabaseId,
            .owner = pg::FindRole(record.owner),
            .started_by = pg::FindRole(record.started_by),
            .run_id = record.run_id.value_or(0),
            .started_at = started_at,
            .rows_read = rows_read,
            .rows_expected = -1};
  Copy(shown_.job, record.job);
  Copy(shown_.instance, record.instance);
  Board& shared = Attach();
  SpinLockAcquire(&shared.lock);
  auto* free = std::find_if(shared.slots.begin(), shared.slots.end(),
                            [](const Activity& slot) { return slot.pid == 0; });
  if (free != shared.slots.end()) {
    *free = shown_;
    slot_ = static_cast<int>(free - shared.slots.begin());
  }
  SpinLockRelease(&shared.lock);
}

Progress::~Progress() {
  if (slot_ < 0) return;
  SpinLockAcquire(&board->lock);
  board->slots[slot_].pid = 0;
  SpinLockRelease(&board->lock);
}

void Progress::SetPhase(const char* phase) {
  Copy(shown_.phase, phase);
  Publish();
}

void Progress::Publish() {
  if (slot_ >= 0) {
    SpinLockAcquire(&board->lock);
    board->slots[slot_] = shown_;
    SpinLockRelease(&board->lock);
  }
  const TimestampTz now = GetCurrentTimestamp();
  if (MyBgworkerEntry != nullptr ||
      !TimestampDifferenceExceeds(noticed_at, now, kNoticeMilliseconds)) {
    return;
  }
  noticed_at = now;
  const auto percent = shown_.Percent();
  const std::string blocker =
      shown_.waiting_for == 0 ? "" : " for process " + std::to_string(shown_.waiting_for);
  pg::Notice("job " + core::Quoted(shown_.job.data()) + ": " + shown_.phase.data() + blocker +
             ", " + std::to_string(shown_.rows_read) + " rows read" +
             (percent ? " (" + std::to_string(static_cast<int>(*percent)) + "%)" : ""));
}

}  // namespace tablesync::catalog
