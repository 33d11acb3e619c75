// Reads the values of new columns for the rows that the target already has.
#pragma once

#include "read/window.h"

namespace tablesync::read {

// Of the columns `to_fill`, and those that the checkpoint does not list. Nothing if there are none,
// or if the run's own rows give the old ones their values anyway.
std::optional<target::Backfill> ReadBackfill(const Context& context, const Window& window,
                                             const catalog::Checkpoint& checkpoint,
                                             const core::Names& to_fill);

// After the key has changed: all of the source's rows, and the layout's positions of the former
// key. Nothing unless a stored row lacks a part of the new key, and can be found by the former one.
std::optional<target::Backfill> ReadForNewKey(const Context& context, const Window& window,
                                              const core::Names& former_key);

}  // namespace tablesync::read
