// Loads a plain table the way COPY does, without SQL.
#pragma once

#include "sync/target.h"

namespace tablesync::sync {

// False wherever an INSERT would do more than store the row: triggers, rules, policies,
// partitions, shards, defaults, another extension's hooks, or a privilege that is missing.
bool CanBulkLoad(const Target& target);

struct Loaded {
  int64 rows = 0;
  uint64 versions = 0;  // as a Seal would read them
};

// `stamp` starts the period, if the target has one.
Loaded BulkLoad(const Target& target, pg::RowStream& rows, TimestampTz stamp);

}  // namespace tablesync::sync
