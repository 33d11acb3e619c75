// Finds deleted rows from counts, without reading all of the source's keys.
#pragma once

#include "sync/differences.h"

namespace tablesync::sync {

struct Counts {
  int64 in_source;
  int64 live_in_target;
};

// `changed` must hold every source row that the target lacks. Both sides then have the same keys
// exactly if their counts agree, overall and in each bucket of a hash that both compute alike.
Absent FindAbsentByCounts(const Plan& plan, const Target& target, const pg::RowStore& changed,
                          Counts counts, bool hashes_alike, source::Tally& tally);

}  // namespace tablesync::sync
