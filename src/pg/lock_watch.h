// Ends a wait for a lock before it can harm others, and then waits where that harms nobody.
//
// Whoever queues for a table's exclusive lock holds up every reader that comes later. And in a
// deadlock the server fails whichever side checks first, which may be a report. So while a
// LockWatch lives, this session checks for a deadlock as soon as it waits, and its statement is
// cancelled before the other side's check is due. The caller then rolls back, which frees its
// locks, and calls AwaitLock. That waits for the holders' transactions, and stands in nobody's way.
//
// The setting lock_timeout would not do. It counts each lock apart, it does not tell which lock it
// was, and a cancel that comes with it is lost.
#pragma once

#include "pg/guard.h"

namespace tablesync::pg {

extern int lock_patience_ms;  // the setting tablesync.lock_patience

// How long a run may wait for locks before it gives way, in milliseconds.
int LockPatience();

struct AwaitedLock {
  // Whether a request for it makes a table's readers or writers queue behind it.
  [[nodiscard]] bool IsObstructive() const {
    return tag.locktag_type == LOCKTAG_RELATION && mode >= ShareLock;
  }

  LOCKTAG tag;
  LOCKMODE mode;
};

// Waits for a user's own advisory locks are left alone. Within another watch, it does nothing.
class LockWatch : NonCopyable {
 public:
  explicit LockWatch(int patience_ms = LockPatience());
  ~LockWatch();

  // The lock that was waited for, if that is why `error` was raised.
  [[nodiscard]] std::optional<AwaitedLock> CauseOf(const core::Error& error) const;
  [[nodiscard]] bool is_outermost() const { return is_outermost_; }

 private:
  bool is_outermost_;
  int deadlock_timeout_ = DeadlockTimeout;
  bool logs_waits_ = log_lock_waits;
};

// Takes a table's exclusive lock. Under a watch it does not queue behind a session that is itself
// waiting, and perhaps for us, but gives way at once.
void LockExclusively(Oid table);

// Returns when those who hold `lock` now have let go of it. Calls `visit` several times a second,
// with one of their process ids or zero. A deadlock is an error here, and not for the other side.
void AwaitLock(const AwaitedLock& lock, const std::function<void(int pid)>& visit);

}  // namespace tablesync::pg
