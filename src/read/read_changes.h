// Finds what has changed within a window, by the method that core::ChooseReadMethod picks. A method
// that finds it cannot vouch for its result falls back on a comparison.
#pragma once

#include "core/read_method.h"
#include "read/by_log.h"
#include "read/window.h"
#include "target/fingerprint.h"

namespace tablesync::read {

struct Reading {
  ChangeSet changes;
  // For a load, the rows are still unread and not in `changes`, so that the caller can stream them
  // into the target. It must read them to their end while the Context's objects live.
  pg::Stream rows_to_load;

  std::string strategy;  // how it was read and why, for sync_runs

  // What the next run needs to read by xid, if it can. The writer follows the fingerprint.
  std::optional<catalog::XidState> xids;
  std::unique_ptr<target::Fingerprint> fingerprint;

  std::optional<catalog::Captured> captured;  // likewise for the log
  bool is_by_log = false;
  std::string capture_obstacle;  // why not, where there is a log
  bool has_compared = false;     // all rows of the window, or has loaded them
};

// The start of a strategy, which is known before any row is read.
std::string DescribeWindow(const Context& context, const Window& window);

// `capture` is null for a source whose log is not read. `is_recheck`: all rows are to be compared.
Reading ReadChanges(const Context& context, Window& window, const core::ReadFacts& facts,
                    const catalog::Checkpoint& checkpoint, const Capture* capture, bool is_recheck);

// Notes in `checkpoint` how far the reading has come. Call it once all rows are written;
// `fingerprint_change` is that of all writes since the reading.
void AdvanceCheckpoint(const Reading& reading, const Window& window, uint64 fingerprint_change,
                       catalog::Checkpoint& checkpoint);

}  // namespace tablesync::read
