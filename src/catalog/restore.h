// Keeps jobs from running while a dump is being restored.
//
// A restore loads our catalog among the other tables, so jobs would appear while their targets are
// still empty, and before these have their indexes and triggers. The session that loads the jobs
// therefore takes a lock, and holds it until it ends. That is the end of the restore, also for
// pg_restore --jobs, whose workers all stay until the last of them is done.
#pragma once

namespace tablesync::catalog {

// For the trigger on new definitions. Those that our own functions save are no restore.
void NoteInsertedDefinitions();

// A session that goes on to call our functions has finished restoring.
void EndRestore();

bool IsBeingRestored();

}  // namespace tablesync::catalog
