// Applies the opened jobs of a unit to their targets, in an order that foreign keys allow.
#pragma once

#include "sync/job_run.h"

namespace tablesync::sync {

void ApplyJobs(const std::vector<JobRun*>& jobs, TimestampTz stamp);

// Deletes the jobs' scopes, which are those of one instance.
void RemoveScopes(const std::vector<JobRun*>& jobs);

}  // namespace tablesync::sync
