// sync_reset: moves a job's watermark, or makes the job start over.
#pragma once

#include "job/job.h"

namespace tablesync::define {

void ResetCheckpoint(const job::Job& job, const pg::Value& watermark, const pg::Value& instance);

}  // namespace tablesync::define
