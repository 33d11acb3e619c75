// Asks a job's decision function whether it may run.
#pragma once

#include "job/job.h"

namespace tablesync::run {

// True if it has none.
bool IsAllowed(const job::Job& job, const pg::Value& instance, const std::string& sync_mode);

}  // namespace tablesync::run
