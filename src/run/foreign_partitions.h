// Checks the tables behind a target's postgres_fdw partitions. This is not in target/, because it
// connects to their servers.
#pragma once

#include "job/plan.h"
#include "source/sources.h"

namespace tablesync::run {

// Refuses one on which a write would hit other rows than the wrapper means, or round a value.
void CheckForeignPartitions(const job::Plan& plan, source::Sources& sources);

}  // namespace tablesync::run
