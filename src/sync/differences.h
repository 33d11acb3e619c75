// How a job's source and target differ.
#pragma once

#include "sync/incoming.h"

namespace tablesync::sync {

// Identifies target rows: by key and constants, and where the target does not enforce the key,
// also by place or by content.
using Absent = std::unique_ptr<pg::RowStore>;

struct Differences {
  std::unique_ptr<pg::RowStore> staged;  // source rows that are new or changed
  Absent absent;                         // target rows that the source does not have
  bool may_update = true;
};

struct Comparing {
  Intake intake;
  Positions compared;
  std::string target_rows;  // a condition, besides being live
  bool finds_absent = false;
};

// The columns in which a difference makes a run write.
Positions WrittenColumns(const Target& target);

Differences FindDifferences(const Plan& plan, const Target& target, const Comparing& how,
                            source::ReadStats& stats);

// Reads only the source's keys, if it has any. `staged` then holds the keys that the target lacks.
Differences CompareKeys(const Plan& plan, const Target& target, source::ReadStats& stats,
                        const std::string& in_source = {}, const std::string& in_target = {});

// Of two source rows with one key, a read by cursor may see only the older. This drops the staged
// rows for which the target already has a greater cursor.
std::unique_ptr<pg::RowStore> WithoutOutdated(const Plan& plan, const Target& target,
                                              std::unique_ptr<pg::RowStore> staged);

// The rows of `rows` whose key is, or is not, in `other`.
Absent WithKeysIn(const Target& target, const pg::RowStore& rows, const pg::RowStore& other);
Absent WithKeysNotIn(const Target& target, const pg::RowStore& rows, const pg::RowStore& other);

}  // namespace tablesync::sync
