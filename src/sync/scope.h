// The running jobs that fill one share of a target: the same table, constants and instance.
// Delete modes apply to it as a whole.
#pragma once

#include "sync/delete_guards.h"
#include "sync/foreign_keys.h"
#include "sync/job_run.h"

namespace tablesync::sync {

class Scope {
 public:
  explicit Scope(std::vector<JobRun*> jobs);

  [[nodiscard]] const std::vector<JobRun*>& jobs() const { return jobs_; }
  [[nodiscard]] const core::QualifiedName& name() const { return leader_->plan().target; }
  [[nodiscard]] core::DeleteMode delete_mode() const { return delete_mode_; }
  [[nodiscard]] bool WantsTruncate() const;

  // The job that rows are removed in the name of.
  [[nodiscard]] JobRun& leader() const { return *leader_; }

  // Counts what there is, and drops the table if the cleanup says so. Then creates or alters it.
  void Prepare();

  // Neither way of deleting may cascade through the `guarded` references.
  int64 DeleteAll(const std::vector<Reference>& guarded);

  // Reads and writes each job. `make_room` removes absent rows here and in the tables that refer
  // to this one; without it, absent rows are removed first.
  void Apply(Directions directions, const std::function<void()>& make_room);

  void RemoveAbsent(TimestampTz stamp, const std::vector<Reference>& guarded = {});
  [[nodiscard]] bool HasAbsentPending() const {
    return delete_mode_ == core::DeleteMode::kNonUpdated && !absent_removed_;
  }

  // Guards, and the other jobs that have lost rows.
  void Conclude();

 private:
  void WriteMakingRoom(JobRun& run, const std::function<void()>& make_room);

  std::vector<JobRun*> jobs_;
  JobRun* leader_;
  core::DeleteMode delete_mode_;
  DeleteGuards guards_;
  int64 rows_before_ = 0;
  bool absent_removed_ = false;
};

// Refuses a job that cannot work under its table's delete mode.
void CheckDeleteMode(const core::JobSpec& spec, core::DeleteMode mode);

}  // namespace tablesync::sync
