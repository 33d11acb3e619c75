// Fails a run that would remove rows which the user may not mean to lose. Unless a job of the scope
// has max_delete_percent, three guards hold by default: docs/modes.md lists them.
#pragma once

#include "run/running_job.h"
#include "target/target.h"

namespace tablesync::run {

struct DeleteGuards {
  // Whether a job has max_delete_percent. Check then needs the number of rows that the run found.
  [[nodiscard]] bool HaveOwnLimit() const;

  // Before a reload, after which nothing tells which rows only the target had.
  void CheckBeforeReload(source::Sources& sources) const;

  struct Removal {
    int64 rows_before;
    int64 removed;  // by a reload: all of them, even those that it loaded again
    bool is_reload;
  };
  // After all rows are written and removed.
  void Check(const target::Target& target, const Removal& removal) const;

  std::vector<const OpenJob*> jobs;  // those that fill one scope
  const OpenJob& leader;             // the one that removes its rows
};

}  // namespace tablesync::run
