// Fails a run that would remove rows which the user may not mean to lose.
#pragma once

#include "sync/job_run.h"

namespace tablesync::sync {

// For the jobs that fill one share of a target. `leader` is the one that removes rows.
class DeleteGuards {
 public:
  DeleteGuards(std::vector<JobRun*> jobs, JobRun& leader);

  // Whether Check needs the number of rows that the run found.
  [[nodiscard]] bool NeedsCount() const;

  // Before a reload, after which nothing tells which rows only the target had.
  void CheckBeforeReload() const;

  // After all rows are written and removed.
  void Check(int64 rows_before, bool is_reloaded) const;

 private:
  [[nodiscard]] bool AreImplied() const;
  [[nodiscard]] bool StopsKeepingRows() const;
  void CheckImplied(int64 removed, bool is_reloaded) const;
  [[noreturn]] void Refuse(const std::string& what, const std::string& otherwise) const;
  [[noreturn]] void RefuseKeptRows(int64 count) const;

  std::vector<JobRun*> jobs_;
  JobRun& leader_;
  bool is_first_run_;
  bool kept_rows_;
};

}  // namespace tablesync::sync
