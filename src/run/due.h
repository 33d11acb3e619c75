// When a job may and should run.
#pragma once

#include "catalog/run_log.h"
#include "job/job.h"

namespace tablesync::run {

// For callers who ask for a run unless the last success is still fresh.
bool IsDue(const job::Job& job, const std::string& instance);

// When the scheduler will run the job, if ever.
std::optional<TimestampTz> NextRun(const job::Job& job, const catalog::History& history);

// Calls the job's decision function, if it has one.
bool IsAllowed(const job::Job& job, const pg::Value& instance, const std::string& sync_mode);

}  // namespace tablesync::run
