// Applies the jobs of an atomic run to their targets, in an order that foreign keys allow.
//
// Take `invoice`, and `line` which refers to it. The source has moved line 7 from invoice 1 to a
// new invoice 2, and deleted invoice 1. The steps are:
//
//   1. Prepare each table.
//   2. Clear the scopes that are reloaded, children first.
//   3. Read and write each scope, parents first: invoice 2 is inserted, and then line 7 updated.
//   4. Remove absent rows, children first: invoice 1 can go now that no line refers to it.
//   5. Check the snapshots and the guards, and only then save the jobs' own checkpoints.
//
// A scope that no table of the run refers to loses its absent rows before its write, which frees
// their unique values. For `invoice` that would be too early. But if invoice 2 has the unique
// number that invoice 1 had, step 3 fails. So the write is tried in a subtransaction. After a
// unique violation, the absent rows of `invoice` and its descendants are removed, and it is tried
// again.
//
// A job that reads another's target counts as its child.
#pragma once

#include "run/open_job.h"

namespace tablesync::run {

// `stamp` is the time that is written into rows. Returns how many rows a chunk had, if the run
// stopped after one.
std::optional<int64> ApplyJobs(const OpenJobs& jobs, source::Sources& sources, TimestampTz stamp);

// Deletes all rows of the jobs' scopes, which are those of one instance.
void DeleteScopes(const OpenJobs& jobs, source::Sources& sources);

}  // namespace tablesync::run
