// Reads the values of new columns for the rows that the target already has.
#pragma once

#include "read/window.h"

namespace tablesync::read {

// `added` are the source's columns that this run has added to the target. Nothing if no column is
// new, or if the run's own rows give the old ones their values anyway.
std::optional<target::Backfill> ReadBackfill(const Context& context, const Window& window,
                                             const catalog::Checkpoint& checkpoint,
                                             const core::Names& added);

}  // namespace tablesync::read
