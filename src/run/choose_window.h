// Decides how much of the source one attempt reads: up to max_rows, a chunk, or everything.
#pragma once

#include "read/window.h"
#include "run/options.h"

namespace tablesync::run {

struct ChosenWindow {
  std::unique_ptr<read::Window> window;
  std::optional<int64> chunk_rows;  // set if it ends at a chunk, so that another attempt follows
  bool rereads_chunks = false;      // it is complete, although earlier chunks have been committed
};

ChosenWindow ChooseWindow(const read::Context& context, const catalog::Checkpoint& checkpoint,
                          const RunOptions& options, bool target_is_empty, bool is_recheck);

}  // namespace tablesync::run
