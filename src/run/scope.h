// A scope is the rows of one target that have the same constants and instance, together with the
// running jobs that fill them. Mostly that is one job and its whole table. Delete modes and guards
// apply to a scope as a whole.
//
// run/apply_order.h interleaves the scopes of a run. Each gets these calls, in this order:
//
//   1. Prepare
//   2. for a reload: DeleteAll, ReplaceOnWrite, or a TRUNCATE
//   3. for each of its jobs: Read, Write, BuildIndexes
//   4. RemoveAbsent, which may also come earlier, to free unique values
//   5. CheckDeletes, VerifyCounts, Finish
#pragma once

#include "run/delete_guards.h"
#include "run/job_steps.h"

namespace tablesync::run {

class Scope {
 public:
  // Refuses jobs that cannot fill it together. `stamp` is the time that the run writes into rows.
  Scope(const std::vector<const OpenJob*>& jobs, source::Sources& sources, TimestampTz stamp);

  [[nodiscard]] const std::vector<const OpenJob*>& jobs() const { return guards_.jobs; }
  // The job with the strongest delete mode, in whose name rows are removed.
  [[nodiscard]] const OpenJob& leader() const { return guards_.leader; }
  [[nodiscard]] const core::QualifiedName& name() const { return leader().plan.target; }
  [[nodiscard]] core::DeleteMode delete_mode() const { return delete_mode_; }

  // Counts what there is, and drops the table if the cleanup says so. Then creates or alters it.
  void Prepare();

  // A reload empties the scope in one of three ways: by TRUNCATE, which is the caller's since it
  // may take several tables; by DeleteAll; or by ReplaceOnWrite, with the first job's write.
  [[nodiscard]] bool WantsTruncate() const {
    return leader().plan.spec.cleanup == core::Cleanup::kTruncate;
  }
  int64 DeleteAll(const std::vector<target::Reference>& no_cascade);
  void ReplaceOnWrite() { awaits_replacement_ = true; }

  // `member` is a position in jobs().
  void Read(std::size_t member);
  // It fills in the parts of `how` that only it knows.
  void Write(std::size_t member, WriteAs how);
  // Whether that write could meet a unique value that an absent row still holds.
  [[nodiscard]] bool MayNeedRoom(std::size_t member) const;
  // A new key must wait until absent rows are removed, so this is called once more after that.
  void BuildIndexes(std::size_t member);

  // Deletes, marks or closes the rows that no job's source has. Once that is done it does nothing,
  // unless the jobs have read since.
  void RemoveAbsent(const std::vector<target::Reference>& no_cascade);
  [[nodiscard]] bool HasAbsentPending() const {
    return delete_mode_ == core::DeleteMode::kNonUpdated && !absent_removed_;
  }

  // Once all scopes are written.
  [[nodiscard]] std::optional<Objection> CheckDeletes() const;
  void VerifyCounts() const;
  void Finish() const;

  // After Finish: how many rows a chunk had, if the run stopped after one.
  [[nodiscard]] std::optional<int64> ChunkRows() const {
    return members_.front().changes->chosen.chunk_rows;
  }

 private:
  struct Member {
    const OpenJob& job;
    Prepared prepared;
    bool has_indexes = false;
    target::Rows old_rows;              // see CopyOldRows
    std::optional<JobChanges> changes;  // once it has read
  };

  DeleteGuards guards_;
  source::Sources& sources_;
  TimestampTz stamp_;
  core::DeleteMode delete_mode_;
  std::vector<Member> members_;
  std::size_t leader_ = 0;  // its position among them
  Removal removal_;
  bool awaits_replacement_ = false;
  bool absent_removed_ = false;
};

}  // namespace tablesync::run
