// Keeps a large run within the warehouse's table of locks, which all sessions share.
#pragma once

#include "run/grouping.h"
#include "run/options.h"

namespace tablesync::run {

// For atomic runs that one transaction does. Chooses a few wide locks over many narrow ones, and
// refuses the runs if they would still need too many.
void BudgetLocks(std::span<const AtomicRun> runs, RunOptions& options);

}  // namespace tablesync::run
