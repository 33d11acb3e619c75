// Locks on names, which also work for tables that do not exist yet.
#pragma once

#include "pg/guard.h"

namespace tablesync::pg {

enum class LockSpace : uint16 {
  kDefinition = 0x7401,
  kTarget,
  kInstance,
  kCreation,
  kRun,
  kRestore,
  kSharing,
  kCall,
  kFirstPosition,
  kMembers
};
void LockUntilCommit(LockSpace space, const std::string& name, LOCKMODE mode);
void LockForSession(LockSpace space, const std::string& name);
void UnlockForSession(LockSpace space, const std::string& name);
bool HoldsExclusively(LockSpace space, const std::string& name);
bool IsLockedExclusively(LockSpace space, const std::string& name);

// A share lock that tells other sessions what this one is doing.
class Marker : NonCopyable {
 public:
  Marker(LockSpace space, const std::string& name);
  ~Marker();

 private:
  LOCKTAG tag_;
};

// The other processes that have such a marker.
std::vector<int> MarkedProcesses(LockSpace space, const std::string& name);

}  // namespace tablesync::pg
