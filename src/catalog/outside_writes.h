// The notes that target/write_watch.h keeps of writes that were not a run's.
#pragma once

#include "pg/spi.h"

namespace tablesync::catalog {

// Commits with the write.
void NoteOutsideWrite(Oid table);
// Whether the table or a partition of it has a note, which it then removes.
bool TakeOutsideWrites(Oid table);
void ForgetWritesOfDroppedTables();

}  // namespace tablesync::catalog
