// Finds what changed in a PostgreSQL table from the transaction id that each row carries.
//
// A row that has changed since the last run was written by a transaction that had not ended at that
// run's snapshot. Its xmin is therefore no older than the oldest id that was running then:
//
//   Run 1   Its snapshot has 100 running, 101 committed and 102 next. It stores 100.
//           Then 100 commits an update of row a, 102 inserts b, and 103 deletes c.
//   Run 2   It reads the rows with xmin >= 100: a, b, and those of 101 once more. The write leaves
//           the last alone. A cursor would have lost a, which committed late.
//           The source counts one row less than the target will have, so one was deleted.
//           read/absent_by_counts.h finds that it is c.
//
// A transaction that is open in both runs has shown no row yet. So if 100 were still running, run 2
// would read from 102 on, and the first run after 100 has ended would read from 100.
//
// This holds only while all else is as the last run left it. So each run also stores digests of the
// source's identity, files and columns, and the target's fingerprint. If one differs, or the counts
// cannot be true, the run compares all rows and says why. A new partition is only read whole.
#pragma once

#include "catalog/checkpoints.h"
#include "read/context.h"
#include "target/fingerprint.h"

namespace tablesync::read {

// Where both sides stand before the run has written.
struct XidProbe {
  std::string obstacle;  // why this run must compare all rows; empty if it need not
  bool hashes_like_warehouse = false;

  // For the next run. Both are unset if ids cannot serve this job at all. The state has the
  // fingerprint of an empty target until one of the two functions below has scanned it.
  std::optional<catalog::XidState> state;
  std::unique_ptr<target::Fingerprint> fingerprint;
};

XidProbe ProbeXids(const Context& context, const std::optional<catalog::XidState>& last_run);

// For a probe without an obstacle. Returns nothing, and sets the obstacle, if it meets one.
std::optional<ChangeSet> ReadByXid(const Context& context, XidProbe& probe,
                                   const catalog::XidState& last_run, bool finds_absent);

// For a run that cannot use the keys in the source's log, whose own checks show that all else is as
// the last run left it. Returns nothing, and sets `obstacle`, if it meets one.
std::optional<ChangeSet> ReadSinceSnapshot(const Context& context,
                                           const core::XidSnapshot& last_run,
                                           const core::Names& new_partitions, bool finds_absent,
                                           std::string& obstacle);

// For a run that reads another way, so that the next one can use ids again.
void ScanTarget(XidProbe& probe);

}  // namespace tablesync::read
