#include "pg/lock_watch.h"

#include <csignal>

#include "pg/compat.h"
#include "pg/session.h"

namespace tablesync::pg {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

constexpr int kUsualPatienceMs = 500;
constexpr int kTickMs = 25;

// Shared with the two signal handlers.
struct {
  bool is_active = false;
  int patience_ms = 0;
  int waited_ms = 0;
  AwaitedLock awaited{};
  volatile sig_atomic_t has_fired = 0;
  volatile sig_atomic_t was_cancelled = 0;  // by anyone else
  struct sigaction cancel_action {};
} watch;

bool IsWatched(const LOCKTAG& tag) {
  switch (tag.locktag_type) {
    case LOCKTAG_RELATION_EXTEND:
    case LOCKTAG_PAGE:
      return false;
    case LOCKTAG_ADVISORY:
      return tag.locktag_field4 > 2;  // see pg/named_locks.cpp
    default:
      return true;
  }
}

// Several short waits in a row add up, and work in between pays them off.
void OnTick() {
  // A process that is terminated runs no destructor, so the timer outlives MyProc.
  if (proc_exit_inprogress) return;
  const LOCK* lock = MyProc->waitLock;
  if (lock == nullptr || !IsWatched(lock->tag)) {
    watch.waited_ms = std::max(0, watch.waited_ms - kTickMs);
    return;
  }
  watch.waited_ms += kTickMs;
  if (watch.waited_ms < watch.patience_ms) return;
  watch.awaited = {.tag = lock->tag, .mode = MyProc->waitLockMode};
  watch.has_fired = 1;
  QueryCancelPending = 1;
  InterruptPending = 1;
}

void OnCancel(int signal) {
  watch.was_cancelled = 1;
  watch.cancel_action.sa_handler(signal);
}

TimeoutId Timer() {
  static const TimeoutId timer = Call(RegisterTimeout, USER_TIMEOUT, OnTick);
  return timer;
}

std::vector<VirtualTransactionId> HoldersOf(const AwaitedLock& lock) {
  int count = 0;
  VirtualTransactionId* found = Call(GetLockConflicts, &lock.tag, lock.mode, &count);
  std::vector<VirtualTransactionId> holders(found, found + count);
  pfree(found);
  return holders;
}

// Returns false if that took longer than a moment. Each new request checks for a deadlock.
bool WaitBriefly(const std::function<void()>& wait) {
  const LockWatch brief(std::min(LockPatience(), kUsualPatienceMs) / 2);
  try {
    Rehearse([&] { Guard([&] { wait(); }); });
    return true;
  } catch (const Error& error) {
    if (!brief.CauseOf(error)) throw;
    return false;
  }
}

}  // namespace

int lock_patience_ms = -1;

int LockPatience() {
  if (watch.is_active) return watch.patience_ms;  // it has changed deadlock_timeout
  return lock_patience_ms >= 0 ? std::max(lock_patience_ms, 1)
                               : std::clamp(DeadlockTimeout / 2, 1, kUsualPatienceMs);
}

LockWatch::LockWatch(int patience_ms) : is_outermost_(!watch.is_active) {
  if (!is_outermost_) return;
  watch.patience_ms = patience_ms;
  watch.waited_ms = 0;
  watch.has_fired = 0;
  watch.was_cancelled = 0;
  Call(enable_timeout_every, Timer(), TimestampTzPlusMilliseconds(GetCurrentTimestamp(), kTickMs),
       kTickMs);
  sigaction(SIGINT, nullptr, &watch.cancel_action);
  struct sigaction noting = watch.cancel_action;
  noting.sa_handler = OnCancel;
  sigaction(SIGINT, &noting, nullptr);
  if (QueryCancelPending != 0) watch.was_cancelled = 1;
  watch.is_active = true;
  DeadlockTimeout = 1;
  log_lock_waits = false;  // it would report every wait of a millisecond
}

LockWatch::~LockWatch() {
  if (!is_outermost_) return;
  disable_timeout(Timer(), false);
  // Our cancel may have come too late to stop anything, and must not hit what follows.
  if (watch.has_fired != 0 && watch.was_cancelled == 0) {
    QueryCancelPending = 0;
    if (watch.was_cancelled != 0) QueryCancelPending = 1;  // it came just now
  }
  sigaction(SIGINT, &watch.cancel_action, nullptr);
  watch.is_active = false;
  DeadlockTimeout = deadlock_timeout_;
  log_lock_waits = logs_waits_;
}

std::optional<AwaitedLock> LockWatch::CauseOf(const Error& error) const {
  const bool is_ours =
      is_outermost_ && watch.has_fired != 0 && watch.was_cancelled == 0 && error.IsCancel();
  return is_ours ? std::optional(watch.awaited) : std::nullopt;
}

void LockExclusively(Oid table) {
  if (Call(ConditionalLockRelationOid, table, AccessExclusiveLock)) return;
  AwaitedLock wanted{.mode = AccessExclusiveLock};
  SET_LOCKTAG_RELATION(wanted.tag, MyDatabaseId, table);
  for (const VirtualTransactionId holder : HoldersOf(wanted)) {
    const PGPROC* process = compat::ProcessOf(holder);
    if (!watch.is_active || process == nullptr || process->waitLock == nullptr) continue;
    watch.awaited = wanted;
    watch.has_fired = 1;
    throw Error(sqlstate::kCanceled, "a table is in use");
  }
  Call(LockRelationOid, table, AccessExclusiveLock);
}

void AwaitLock(const AwaitedLock& lock, const std::function<void(int pid)>& visit) {
  std::vector<VirtualTransactionId> holders = HoldersOf(lock);
  for (;;) {
    // One that rolls back to a savepoint lets go of the lock, although its transaction goes on.
    const std::vector<VirtualTransactionId> present = HoldersOf(lock);
    std::erase_if(holders, [&](VirtualTransactionId holder) {
      return std::none_of(present.begin(), present.end(), [&](VirtualTransactionId other) {
        return VirtualTransactionIdEquals(holder, other);
      });
    });
    const PGPROC* process = holders.empty() ? nullptr : compat::ProcessOf(holders.front());
    visit(process == nullptr ? 0 : process->pid);
    if (!lock.IsObstructive()) {
      if (WaitBriefly([&] { LockAcquire(&lock.tag, lock.mode, false, false); })) return;
    } else if (holders.empty()) {
      return;
    } else if (WaitBriefly([&] { VirtualXactLock(holders.front(), /*wait=*/true); })) {
      holders.erase(holders.begin());
    }
  }
}

}  // namespace tablesync::pg
