// Opens a job's source. That takes two steps, because MySQL must lock the sources of all of a run's
// jobs before it describes any. The caller has switched to the job's owner and FixedSettings.
#pragma once

#include "job/job.h"
#include "job/plan.h"
#include "source/reader.h"

namespace tablesync::read {

std::unique_ptr<source::Reader> Connect(const catalog::Definition& job, source::Sources& sources,
                                        const pg::Value& instance);

// Whether the columns of a foreign table that sync_add_source made are brought up to date.
enum class ForeignTable { kRefresh, kLeave };

// See MakePlan for `instance`.
job::Plan Describe(const catalog::Definition& job, source::Reader& reader,
                   const pg::Value& instance, ForeignTable foreign_table);

}  // namespace tablesync::read
