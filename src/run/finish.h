// A job's last step, once all of the run's rows are written and its guards have passed.
#pragma once

#include "run/job_steps.h"

namespace tablesync::run {

// Runs after_sql, lists the bad rows, and saves the checkpoint.
void Finish(const OpenJob& job, const JobChanges& changes);

}  // namespace tablesync::run
