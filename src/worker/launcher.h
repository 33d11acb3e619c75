// Starts the scheduler in each database when a job there is due. It connects to none.
#pragma once

#include "pg/guard.h"

namespace tablesync::worker {

void RegisterLauncher();

// Whether the database is being dropped, renamed or copied. Needs a transaction.
bool IsDatabaseLocked(Oid database);

}  // namespace tablesync::worker
