// A way to follow postgres_fdw into its session on the other server.
#pragma once

#include "pg/spi.h"

namespace tablesync::pg {

// Runs a query of ours in the remote session in which postgres_fdw reads `table` for the current
// role, and so in that session's snapshot. Returns how many rows it gave.
//
// The wrapper has no function for that. So we plan a scan of the table, and replace the SQL in the
// plan. That has been the first item of the wrapper's private list since it was written, and we
// fail if we do not find a SELECT there.
int64 CountInWrapperSession(Oid table, const std::string& sql);

}  // namespace tablesync::pg
