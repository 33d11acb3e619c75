// When a job's schedule makes it due.
#pragma once

#include "catalog/run_log.h"
#include "job/job.h"

namespace tablesync::run {

// For callers who ask for a run unless the last success is still fresh.
bool IsDue(const job::Job& job, const std::string& instance);

bool IsContinuous(const job::Job& job);

// Whether the scheduler runs it at an interval of a minute or less.
bool IsFrequent(const job::Job& job);

// When the scheduler will run the job, if ever.
std::optional<TimestampTz> NextRun(const job::Job& job, const catalog::History& history);

}  // namespace tablesync::run
