// Loads a plain table the way COPY does, by calling the table access method.
//
// COPY itself would not do: its binary input decodes text in the client's encoding, and it could
// take neither MySQL's rows nor values that we have converted and checked.
#pragma once

#include "target/writer.h"

namespace tablesync::target {

// False wherever an INSERT would do more than store the row: triggers, rules, policies,
// partitions, shards, defaults, another extension's hooks, or a privilege that is missing.
bool CanBulkLoad(const Target& target);

// `stamp` is the run's time, for the columns that get it.
Written BulkLoad(const Target& target, pg::RowStream& rows, TimestampTz stamp);

// The same, but it adds to `doubtful` the rows that the target may refuse, which target/sieve.h
// must then write. A table that `is_new` has neither indexes nor constraints yet.
Written BulkLoadGoodRows(const Target& target, pg::RowStream& rows, TimestampTz stamp, bool is_new,
                         pg::RowStore& doubtful);

}  // namespace tablesync::target
