// The locks that make runs take turns. docs/architecture.md has the order of all of our locks.
#pragma once

#include "run/running_job.h"

namespace tablesync::run {

// The jobs as they are defined now, which they stay until commit. They share a group and an owner.
job::Jobs LockDefinitions(const job::Jobs& jobs, const RunOptions& options);

// By name, so that a table that does not exist yet has a lock too. Runs of different instances
// share the target's lock.
void LockTargets(const RunningJobs& jobs);

// Returns one time for all of the targets, so that their histories agree. See catalog/turns.h.
TimestampTz TakeTurns(const RunningJobs& jobs);

}  // namespace tablesync::run
