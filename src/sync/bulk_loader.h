// Loads a plain table the way COPY does, without SQL.
#pragma once

#include "sync/target.h"

namespace tablesync::sync {

// False wherever an INSERT would do more than store the row: triggers, rules, policies,
// partitions, defaults, or a privilege that is missing.
bool CanBulkLoad(const Target& target);

// `stamp` starts the period, if the target has one. Returns the number of rows.
int64 BulkLoad(const Target& target, pg::RowStream& rows, TimestampTz stamp);

}  // namespace tablesync::sync
