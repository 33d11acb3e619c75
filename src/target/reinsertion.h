// Changes that Citus or a foreign partition cannot make in place. The rows are deleted and
// inserted again, with the values of all their other columns.
#pragma once

#include "target/target.h"

namespace tablesync::target {

struct Update {
  core::Options values;   // SQL for each column, by its name
  std::string condition;  // between the target `t` and the rows `s`
};
core::Options StagedValues(const Target& target, const Positions& columns);

// Does the part of an update that takes rows to another shard or partition. Returns how many.
int64 MoveRows(const Target& target, const Update& update, const pg::RowStore& rows);

// Citus cannot tell equal rows apart. So `action`, a DELETE or UPDATE up to its FROM list, hits
// every copy of an absent row, and the copies that are not absent are put back.
void RemoveByContent(const Target& target, const pg::RowStore& absent, const std::string& action);

// Gives a keyless target's rows their `values` for new `columns`. Returns how many it wrote.
int64 FillByContent(const Target& target, const pg::RowStore& rows, const Positions& columns,
                    const core::Options& values);

}  // namespace tablesync::target
