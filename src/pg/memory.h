// Memory contexts with C++ lifetimes.
#pragma once

#include "pg/guard.h"

namespace tablesync::pg {

class Arena : Pinned {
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

class UseMemory : Pinned {
 public:
  explicit UseMemory(MemoryContext context) : previous_(MemoryContextSwitchTo(context)) {}
  ~UseMemory() { MemoryContextSwitchTo(previous_); }

 private:
  MemoryContext previous_;
};

// Frees all that the server allocates during its lifetime.
class ScratchMemory {
  Arena arena_;
  UseMemory use_{arena_.get()};
};

}  // namespace tablesync::pg
