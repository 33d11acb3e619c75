// sync_diff: opens a job's source as a run would, for each instance, and writes nothing.
#pragma once

#include "job/job.h"
#include "read/diff_report.h"

namespace tablesync::run {

void Diff(const job::Job& job, const read::EmitDifference& emit);

}  // namespace tablesync::run
