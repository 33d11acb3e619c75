// Creates a job's target, and makes it follow the source's columns.
#pragma once

#include "sync/plan.h"

namespace tablesync::sync {

struct SchemaChange {
  bool created = false;
  core::Names added;  // by their names in the source
};

// What a run would refuse, without changing anything.
void CheckTarget(const Plan& plan);

SchemaChange PrepareTarget(const Plan& plan);

// Indexes are built after the first load, which is much faster than filling them row by row.
void FinishTarget(const Plan& plan, const SchemaChange& change);

}  // namespace tablesync::sync
