#include "catalog/restore.h"

#include "catalog/access.h"
#include "pg/named_locks.h"

namespace tablesync::catalog {
namespace {

bool is_restoring = false;

}  // namespace

void NoteInsertedDefinitions() {
  if (IsInQuery() || is_restoring) return;
  pg::LockForSession(pg::LockSpace::kRestore, "");
  is_restoring = true;
}

void EndRestore() {
  if (std::exchange(is_restoring, false)) pg::UnlockForSession(pg::LockSpace::kRestore, "");
}

bool IsBeingRestored() { return pg::IsLockedExclusively(pg::LockSpace::kRestore, ""); }

}  // namespace tablesync::catalog
