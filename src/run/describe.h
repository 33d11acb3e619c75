// The one way from a connected source to a plan, for runs, for defining and for sync_diff alike.
#pragma once

#include "catalog/definitions.h"
#include "job/plan.h"
#include "source/reader.h"

namespace tablesync::run {

// Whether a foreign table that sync_add_source made is altered to have the source's columns.
enum class ForeignTable { kRefresh, kLeave };

// See job::MakePlan for `instance`.
job::Plan DescribeAndPlan(const catalog::Definition& job, source::Reader& reader,
                          const pg::Value& instance, ForeignTable foreign_table);

}  // namespace tablesync::run
