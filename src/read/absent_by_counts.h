// Finds the rows that a PostgreSQL source has deleted, without reading all of its keys.
//
// Say that the target has 1,000,000 rows, 30 of the changed rows are new, and the source counts
// 1,000,028. Then 2 rows were deleted. Both sides now count their rows in buckets, by ranges of an
// integer key, or else by a hash that both compute alike. At most 2 buckets differ, and only their
// keys are compared.
//
// Only the xid method uses this, so the same SQL serves both sides.
#pragma once

#include "read/context.h"

namespace tablesync::read {

// What the target will hold once the changed rows are written, against what the source holds.
struct Surplus {
  Rows new_keys;  // those of the changed rows that the target lacks
  int64 live_in_target;
  int64 rows;  // negative if the source has rows that are neither changed nor in the target
};
Surplus CountSurplus(const Context& context, const pg::RowStore& changed, int64 live_in_target,
                     int64 in_source);

// `changed` must hold every source row that the target lacks. Null if the absent rows turn out not
// to match the surplus, which shows that it does not.
Rows FindAbsentByCounts(const Context& context, const pg::RowStore& changed, const Surplus& surplus,
                        bool hashes_like_warehouse);

}  // namespace tablesync::read
