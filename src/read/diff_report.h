// sync_diff: lists the rows in which a job's target differs from its source.
#pragma once

#include "job/job.h"

namespace tablesync::read {

// Calls `emit` with rows of (key jsonb, difference text, columns text[]). Writes nothing.
void ListDifferences(const job::Job& job, const std::function<void(const pg::Row&)>& emit);

}  // namespace tablesync::read
