// Finds what changed by reading both sides. It needs nothing from an earlier run, so every other
// method falls back on it.
#pragma once

#include "read/source_rows.h"

namespace tablesync::read {

struct Comparison {
  RowRequest source_rows;
  std::string target_rows;  // a condition, besides being live
  Positions compared;       // in the target's layout
  bool finds_absent = false;
};

ChangeSet ReadByComparison(const Context& context, const Comparison& comparison);

// Reads only the source's keys, or whole rows if there is no key. So `rows` of the result are the
// keys that the target lacks. The conditions narrow it down to a part of each side.
ChangeSet CompareKeys(const Context& context, const std::string& in_source = {},
                      const std::string& in_target = {});

// The rows of `rows` whose key is, or is not, in `other`.
Rows WithKeysIn(const Target& target, const pg::RowStore& rows, const pg::RowStore& other);
Rows WithKeysNotIn(const Target& target, const pg::RowStore& rows, const pg::RowStore& other);

}  // namespace tablesync::read
