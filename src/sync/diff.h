// Lists the rows in which a job's target differs from its source.
#pragma once

#include "sync/timing.h"

namespace tablesync::sync {

// Calls `emit` with rows of (key jsonb, difference text, columns text[]). Writes nothing.
void ListDifferences(const Job& job, const std::function<void(const pg::Row&)>& emit);

}  // namespace tablesync::sync
