// Finds deleted rows from counts, without reading all of the source's keys.
#pragma once

#include "sync/differences.h"

namespace tablesync::sync {

// What the target will hold once the changed rows are written, against what the source holds.
struct Surplus {
  std::unique_ptr<pg::RowStore> new_keys;  // those of the changed rows that the target lacks
  int64 live_in_target;
  int64 rows;  // negative if the source has rows that are neither changed nor in the target
};
Surplus CountSurplus(const Plan& plan, const Target& target, const pg::RowStore& changed,
                     int64 live_in_target);

// If `changed` holds every source row that the target lacks, both sides have the same keys exactly
// if their counts agree, overall and in each bucket of a hash that both compute alike. Null if the
// absent rows turn out not to match the surplus, which means that `changed` is incomplete.
Absent FindAbsentByCounts(const Plan& plan, const Target& target, const pg::RowStore& changed,
                          const Surplus& surplus, bool hashes_alike, source::ReadStats& stats);

}  // namespace tablesync::sync
