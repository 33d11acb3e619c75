// Brings a job's target into the shape that its plan wants, and remembers that shape for the next
// run. Columns change before the rows are written. Indexes are built after that, which is much
// faster than filling them row by row.
#pragma once

#include "run/open_job.h"
#include "target/schema.h"

namespace tablesync::run {

struct Prepared {
  bool created = false;
  bool has_new_key = false;
  bool has_new_indexes = false;  // those of the source are others than at the last run
  core::Names indexes;           // each as a list of the map's columns
  core::Names added;             // columns that the stored rows have no values for
  core::Names former_key;
};

// Creates the target, or makes it follow the source's columns.
Prepared Prepare(const OpenJob& job, source::Sources& sources, TimestampTz stamp);

void BuildIndexes(const OpenJob& job, const Prepared& prepared);

}  // namespace tablesync::run
