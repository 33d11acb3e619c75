// Finds deletes that the user may not mean. Unless a job of the scope has max_delete_percent, three
// guards hold by default: docs/modes.md lists them.
#pragma once

#include "run/open_job.h"
#include "target/target.h"

namespace tablesync::run {

struct Objection {
  const OpenJob* job;
  std::string what;         // the run would do
  std::string alternative;  // to allowing it
};

struct Removal {
  int64 rows_before = 0;  // counted only for a reload, or for max_delete_percent
  int64 removed = 0;      // by a reload: all of them, even those that it loaded again
  bool is_reload = false;
  int64 kept_rows_lost = 0;  // by a reload: see DeleteGuards::CountKeptRows
};

struct DeleteGuards {
  // Whether a job has max_delete_percent.
  [[nodiscard]] bool HaveOwnLimit() const;

  // After a reload, nothing tells which rows only the target had. So if the job was keeping such
  // rows until now, they must be counted before it, in the prepared target.
  [[nodiscard]] bool MustCountKeptRows() const;
  [[nodiscard]] int64 CountKeptRows() const;

  // After all rows are written and removed.
  [[nodiscard]] std::optional<Objection> Check(const target::Target& target,
                                               const Removal& removal) const;

  std::vector<const OpenJob*> jobs;  // those that fill one scope
  const OpenJob& leader;             // the one that removes its rows
};

// Fails the run, unless there are none. The error lists them all, because allow_deletes lifts them
// all. A dry run gets a warning for each instead.
void RaiseObjections(const std::vector<Objection>& objections, bool has_several_jobs);

}  // namespace tablesync::run
