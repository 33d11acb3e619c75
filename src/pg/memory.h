// Memory contexts with C++ lifetimes, and shared memory.
#pragma once

#include "pg/guard.h"

namespace tablesync::pg {

class Arena : NonCopyable {
 public:
  // The first block survives a reset, and is large enough for an ordinary row.
  Arena()
      : context_(Guard([] {
          return AllocSetContextCreate(CurrentMemoryContext, "pg_tablesync",
                                       ALLOCSET_DEFAULT_SIZES);
        })) {}
  ~Arena() {
    Release([this] { MemoryContextDelete(context_); });
  }

  void Reset() { MemoryContextReset(context_); }
  [[nodiscard]] MemoryContext get() const { return context_; }

 private:
  MemoryContext context_;
};

class UseMemory : NonCopyable {
 public:
  explicit UseMemory(MemoryContext context) : previous_(MemoryContextSwitchTo(context)) {}
  ~UseMemory() { MemoryContextSwitchTo(previous_); }

 private:
  MemoryContext previous_;
};

// Finds or makes a structure in shared memory. It has a spin lock named `lock`.
template <typename Struct>
Struct* SharedStruct(const char* name) {
  return Guard([&] {
    bool found = false;
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    auto* shared = static_cast<Struct*>(ShmemInitStruct(name, sizeof(Struct), &found));
    if (!found) {
      *shared = {};
      SpinLockInit(&shared->lock);
    }
    LWLockRelease(AddinShmemInitLock);
    return shared;
  });
}

// Frees all that the server allocates during its lifetime.
class ScratchMemory {
  Arena arena_;
  UseMemory use_{arena_.get()};
};

}  // namespace tablesync::pg
