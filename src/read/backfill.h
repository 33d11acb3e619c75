// Reads the values of new columns for the rows that the target already has.
#pragma once

#include "read/window.h"

namespace tablesync::read {

// Of the columns `to_fill`, and those that the checkpoint does not list. Nothing if there are none,
// or if the run's own rows give the old ones their values anyway.
std::optional<target::Backfill> ReadBackfill(const Context& context, const Window& window,
                                             const catalog::Checkpoint& checkpoint,
                                             const core::Names& to_fill);

}  // namespace tablesync::read
