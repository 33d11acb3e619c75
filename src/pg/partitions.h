// The partitions of a table that has foreign ones.
#pragma once

#include "pg/relation.h"

namespace tablesync::pg {

struct Partition {
  Oid oid;
  bool is_foreign;
  std::string bounds;  // a condition on the unqualified columns
};
// All the leaves, if any of them is foreign, and otherwise none.
std::vector<Partition> PartitionsIfAnyForeign(const Table& table);

// The columns that choose a row's partition, at any level.
core::Names PartitionKey(const Table& table);

}  // namespace tablesync::pg
