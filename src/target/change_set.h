// What a reading has found, in the form that the writer takes. Writing leaves it as it is. So a
// write that fails can be tried again.
#pragma once

#include "core/reject.h"
#include "pg/rows.h"
#include "source/shape.h"

namespace tablesync::target {

using Rows = std::unique_ptr<pg::RowStore>;

// The values of columns that the target's older rows have not been given yet.
struct Backfill {
  source::Positions columns;  // in the target's layout
  Rows rows;                  // in that layout too
  core::Rejects rejects;      // rows whose values could not be read
};

struct ChangeSet {
  Rows rows;                 // new or perhaps changed, in the target's layout; null for none
  bool are_all_new = false;  // so they need not be looked up in the target
  bool may_update = true;    // false if the reading has shown that no stored row changed

  // The target's rows that the source lacks. Each is given by its key and constants and, where the
  // target does not enforce the key, by its place or its content. Null means that they are unknown.
  Rows absent;

  std::optional<Backfill> backfill;
};

}  // namespace tablesync::target
