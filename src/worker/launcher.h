// The one process that always runs. It connects to no database, since an idle connection would
// block DROP DATABASE and CREATE DATABASE ... TEMPLATE. All that it knows is when each database is
// next due.
//
// It starts one scheduler at a time, in the database that has been due longest. For a job that runs
// every minute in database `dw`:
//
//   12:00:00.00  `dw` is due, so the launcher starts the scheduler there.
//   12:00:00.02  The scheduler starts a worker for the job, and waits until that has logged it as
//                running. With nothing else due soon, it reports that and exits.
//   12:00:03     The worker commits and exits, which marks `dw` as changed and wakes the launcher.
//   12:00:03.02  A new scheduler finds the job next due at 12:01:00, reports that, and exits.
//
// A commit that changes a definition marks its database in the same way, through a trigger on the
// catalog. All of these messages pass through worker/shared.h. None need survive a crash: a new
// launcher takes every database for due.
#pragma once

#include "pg/guard.h"

namespace tablesync::worker {

void RegisterLauncher();

// Whether the database is being dropped, renamed or copied. Needs a transaction.
bool IsDatabaseLocked(Oid database);

}  // namespace tablesync::worker
