// What every way of reading works with.
#pragma once

#include "catalog/progress.h"
#include "source/reader.h"
#include "target/change_set.h"
#include "target/target.h"

namespace tablesync::read {

using job::Plan;
using source::Positions;
using target::ChangeSet;
using target::Rows;
using target::Target;

struct Context {
  // For a read on the side, such as that of all keys, whose rows are not among the run's rows_read.
  [[nodiscard]] Context CountingIn(source::ReadStats& other) const {
    return {.plan = plan, .reader = reader, .target = target, .stats = other};
  }

  const Plan& plan;
  source::Reader& reader;
  const Target& target;  // only ever read
  source::ReadStats& stats;
  catalog::Progress* progress = nullptr;
  const core::Rejects* earlier_rejects = nullptr;  // the last run's
  // Offered changed rows while the source has more to send. Those that it takes, by returning true,
  // are left out of the ChangeSet.
  std::function<bool(const pg::RowStore&)> take_early;
};

}  // namespace tablesync::read
