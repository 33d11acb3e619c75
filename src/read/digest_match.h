// Finds the rows that only the source or only the target has, in one pass over each and in
// bounded memory.
//
// Rows are compared by 96-bit digests with a random seed, as multisets. Both sides are mostly
// stored in the same order, so most rows find their match nearby. The others are matched in memory,
// or split into parts on disk if they are too many.
// This knows nothing of tables or keys: read/by_comparison.h does.
#pragma once

#include "pg/rows.h"

namespace tablesync::read {

extern int comparison_memory_kb;  // the setting tablesync.comparison_memory

struct MatchRequest {
  pg::Types types;                    // of the source's rows; the target's start with the same
  std::vector<std::size_t> compared;  // columns that must be the same
  std::vector<std::size_t> identity;  // target columns that go to `only_in_target`
};

// Returns how many of the target's rows had no match. `only_in_target` may be null.
int64 MatchByDigest(const MatchRequest& request, pg::RowStream& target, pg::RowStream& source,
                    pg::RowStore& only_in_source, pg::RowStore* only_in_target);

}  // namespace tablesync::read
