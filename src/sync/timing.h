// When a job may and should run.
#pragma once

#include "catalog/positions.h"
#include "catalog/run_log.h"
#include "core/schedule.h"
#include "sync/job.h"

namespace tablesync::sync {

// Checks schedule, decision, timeout and time_zone, and puts them in standard form.
void CheckTiming(core::Options& options);

bool IsDue(const Job& job, const std::string& instance);

// When the scheduler will run the job, if ever.
std::optional<TimestampTz> NextRun(const Job& job, const catalog::History& history);

// Calls the job's decision function, if it has one.
bool IsAllowed(const Job& job, const pg::Value& instance, const std::string& sync_mode);

}  // namespace tablesync::sync
