// What a run does when it cannot get a lock. It never stays in a queue with its source open, or
// with locks that others need:
//
//   12:00:00.0  A report has been reading `orders` since 11:59. A run wants to add a column.
//   12:00:00.5  pg/lock_watch.h ends the run's wait. It rolls back, and leaves its source. The
//               readers that had queued behind it go on.
//   12:00:00.5  It waits here for the report's transaction, and sync_progress names that process.
//   12:00:15    The report ends. The run begins again, with a new snapshot.
#pragma once

#include "catalog/progress.h"
#include "pg/lock_watch.h"
#include "run/grouping.h"
#include "run/options.h"
#include "run/report.h"

namespace tablesync::run {

// Why an attempt gave way.
struct Blocked {
  std::optional<pg::AwaitedLock> lock;  // unknown for one on another server, and after a deadlock
  core::Error error;
};

// Nothing if waiting would not help.
std::optional<Blocked> AsBlocked(const core::Error& error, const pg::LockWatch& watch);

// One for each run.
class Waiting {
 public:
  // Call this once all of the run's work is rolled back. Returns the error that ends the run, if
  // any: a cancel, a timeout, or a deadlock over locks that the caller's transaction has. Otherwise
  // it prepares `options` and `report` for the next attempt.
  std::optional<core::Error> Await(const Blocked& blocked, const AtomicRun& run,
                                   RunOptions& options, Report& report);

 private:
  void Wait(const Blocked& blocked, catalog::Progress& progress);

  int pauses_ = 0;
  int deadlocks_ = 0;  // in a row
  std::optional<TimestampTz> since_;
};

}  // namespace tablesync::run
