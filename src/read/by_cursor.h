// Finds what changed by reading only the window. Its rows are not compared here: the write looks
// each up by key, and leaves those alone that are the same.
//
// A cursor shows no deletes. So where absent rows are removed, all keys are compared as well. If
// that shows a key which neither the target nor the window has, the cursor is not to be trusted,
// and all rows are compared after all.
#pragma once

#include "core/read_method.h"
#include "read/window.h"

namespace tablesync::read {

struct CursorReading {
  ChangeSet changes;
  bool had_missed_rows = false;
};

// `follows_earlier_run`: the window begins at a stored watermark.
CursorReading ReadByCursor(const Context& context, Window& window, const core::ReadFacts& facts,
                           bool follows_earlier_run);

}  // namespace tablesync::read
