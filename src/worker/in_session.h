// Runs jobs in the caller's own transaction, for sync_run and sync_get.
#pragma once

#include "run/atomic_run.h"

namespace tablesync::worker {

// With `survives_failure`, a failure is a result row and the other atomic runs go on.
catalog::RunRecords RunInSession(const std::vector<run::AtomicRun>& atomic_runs,
                                 const run::RunOptions& options, bool survives_failure);

}  // namespace tablesync::worker
