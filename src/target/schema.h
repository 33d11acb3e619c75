// Creates a job's target, and makes it follow the source's columns.
#pragma once

#include "target/target.h"

namespace tablesync::target {

struct SchemaChange {
  bool created = false;
  core::Names to_fill;  // columns whose stored rows need their values, by the map's names
};

// What a run would refuse, without changing anything.
void CheckTarget(const Plan& plan);

// For cleanup => 'drop'. Returns how many rows the table had, if it existed.
int64 DropTarget(const Plan& plan);

// Creates the table, or adds and widens its columns.
SchemaChange PrepareTarget(const Plan& plan);

// Indexes are built after the first load, which is much faster than filling them row by row.
void BuildIndexes(const Plan& plan, const SchemaChange& change);

}  // namespace tablesync::target
