#include "pg/named_locks.h"

#include "pg/compat.h"
#include "pg/type.h"

namespace tablesync::pg {
namespace {

LOCKTAG TagOf(LockSpace space, const std::string& name) {
  const uint64 hash = HashBytes(name);
  // Users' advisory locks have 1 or 2 in the last field, so they never meet these.
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, hash >> 32U, hash, static_cast<uint16>(space));
  return tag;
}

}  // namespace

void LockUntilCommit(LockSpace space, const std::string& name, LOCKMODE mode) {
  const LOCKTAG tag = TagOf(space, name);
  Call(LockAcquire, &tag, mode, false, false);
  Call(AcceptInvalidationMessages);  // the last holder may have created or altered a table
}

void LockForSession(LockSpace space, const std::string& name) {
  const LOCKTAG tag = TagOf(space, name);
  Call(LockAcquire, &tag, ExclusiveLock, true, false);
}

void UnlockForSession(LockSpace space, const std::string& name) {
  const LOCKTAG tag = TagOf(space, name);
  // DISCARD ALL and pg_advisory_unlock_all may have released it.
  if (HoldsExclusively(space, name)) Call(LockRelease, &tag, ExclusiveLock, true);
}

bool HoldsExclusively(LockSpace space, const std::string& name) {
  const LOCKTAG tag = TagOf(space, name);
  return Call(compat::HoldsLock, &tag, ExclusiveLock);
}

bool IsLockedExclusively(LockSpace space, const std::string& name) {
  const LOCKTAG tag = TagOf(space, name);
  if (Call(LockAcquire, &tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL) return true;
  Call(LockRelease, &tag, ShareLock, false);
  return false;
}

Marker::Marker(LockSpace space, const std::string& name) : tag_(TagOf(space, name)) {
  Call(LockAcquire, &tag_, ShareLock, false, false);
}

Marker::~Marker() {
  Release([this] { LockRelease(&tag_, ShareLock, false); });
}

std::vector<int> MarkedProcesses(LockSpace space, const std::string& name) {
  const LOCKTAG tag = TagOf(space, name);
  int count = 0;
  const VirtualTransactionId* holders = Call(GetLockConflicts, &tag, ExclusiveLock, &count);
  std::vector<int> pids;
  for (const VirtualTransactionId holder : std::span(holders, count)) {
    if (const PGPROC* process = compat::ProcessOf(holder)) pids.push_back(process->pid);
  }
  return pids;
}

}  // namespace tablesync::pg
