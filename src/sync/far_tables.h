// The tables behind a target's postgres_fdw partitions.
#pragma once

#include "sync/plan.h"

namespace tablesync::sync {

// Refuses one on which a write would hit other rows than the wrapper means, or round a value.
void CheckFarTables(const Plan& plan, source::Sources& sources);

}  // namespace tablesync::sync
