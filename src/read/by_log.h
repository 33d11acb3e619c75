// Finds what changed from the keys in the source's log: source/change_log.h says why those are all.
//
// It asks the source for the rows with those keys. A key that does not come back, because its row
// is deleted or fails the filter, is absent. Neither table is scanned. Only if the log was skipped,
// or the table has a new partition, whose rows may be in no log, are the rows found by their
// transaction ids instead.
//
// This holds only while all else is as the last run left it. So each run also stores digests of the
// source's table and of the target's write watch. If one differs, the job reads as it would without
// a log, and says why.
#pragma once

#include "catalog/checkpoints.h"
#include "read/context.h"
#include "source/change_log.h"
#include "target/write_watch.h"

namespace tablesync::read {

// What a run has learned of a job's source and target, before the job reads.
struct Capture {
  std::string source;
  source::ChangeLog* log = nullptr;  // null if the job is of a kind that no log serves
  source::WatchedTable table;
  target::WriteWatch target;
};

struct LogProbe {
  std::string obstacle;                   // why this run cannot read by the log; empty if it can
  std::optional<catalog::Captured> next;  // unset if the next run cannot either
};

LogProbe ProbeLog(const Context& context, const Capture& capture,
                  const std::optional<catalog::Captured>& last_run, bool finds_absent);

struct LogReading {
  ChangeSet changes;
  std::optional<std::size_t> keys;  // unset if the rows were found by transaction ids
};

// For a probe without an obstacle. Returns nothing, and sets the obstacle, if it meets one.
std::optional<LogReading> ReadByLog(const Context& context, const Capture& capture, LogProbe& probe,
                                    const catalog::Captured& last_run);

}  // namespace tablesync::read
