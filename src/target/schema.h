// Creates a job's target, and makes it follow the source's columns.
#pragma once

#include "target/evolution.h"

namespace tablesync::target {

struct Preparation {
  bool created = false;
  Evolution evolution;         // of a table that was there
  int64 transformed_rows = 0;  // that a new transform has changed
};

// What a run would refuse, without changing anything.
void CheckTarget(const Plan& plan, const Past& past);

// For cleanup => 'drop'. Returns how many rows the table had, if it existed.
int64 DropTarget(const Plan& plan);

// Creates the table without its indexes, or carries out its evolution. `stamp` is the run's time.
Preparation PrepareTarget(const Plan& plan, const Past& past, TimestampTz stamp);

// For a table that a run has created: the source's comments, and what it needs once it is loaded.
void SetComments(const Plan& plan, const source::Comments& comments);
void CompleteNewTarget(const Target& target);

}  // namespace tablesync::target
