// The steps of one job after run/prepare.h: Read, Write, VerifyCount and Finish, in that order.
// Absent rows are taken and removed before or after Write, as run/apply_order.h decides. Each step
// does its work within a phase, and returns what the later ones need. run/scope.h calls them.
#pragma once

#include "read/read_changes.h"
#include "run/choose_window.h"
#include "run/prepare.h"

namespace tablesync::run {

// What a job finds of its scope when its turn comes.
struct ScopeState {
  core::DeleteMode delete_mode;
  bool is_alone;            // no other job of this run fills it
  bool was_empty;           // it is reloaded, and had no rows even before that
  bool awaits_replacement;  // a reload could not clear it, so this job's write replaces its rows
};

struct JobChanges {
  std::unique_ptr<target::Target> target;
  catalog::Checkpoint checkpoint;  // that the reading began from
  ChosenWindow chosen;
  core::ReadFacts facts;
  read::Reading reading;
  int64 source_count = 0;         // for verify_count
  uint64 fingerprint_change = 0;  // of the writes since the reading
};

// Finds what changed. Two kinds of write cannot wait for the next step: a bulk load, whose rows are
// never staged, and the backfill of a job that would otherwise take its old rows for changed.
JobChanges Read(const OpenJob& job, const ScopeState& scope, const Prepared& prepared,
                TimestampTz stamp);

enum class WriteAs {
  kUsual,
  kOneStatement,  // the table has a foreign key to itself
  kReplacement,   // see ScopeState::awaits_replacement
};

// If it fails, `changes` is as it was, and the write can be tried again.
void Write(const OpenJob& job, JobChanges& changes, TimestampTz stamp, WriteAs how);

// The target's rows that the source lacks: those that Read found, which it hands over once, or else
// by a look at the keys. In both functions, `changes` is null for a job that has not read yet.
target::Rows TakeAbsent(const OpenJob& job, const target::Target& target, JobChanges* changes);
// Returns how many rows it deleted, marked or closed.
int64 Remove(const OpenJob& job, const target::Target& target, JobChanges* changes,
             const pg::RowStore& absent, const std::vector<target::Reference>& no_cascade,
             TimestampTz stamp);

void VerifyCount(const OpenJob& job, const JobChanges& changes);

// Runs after_sql, and saves the checkpoint.
void Finish(const OpenJob& job, const JobChanges& changes);

// Makes the other jobs of the scope read everything again, because rows of theirs may be gone.
void StartOthersOver(const OpenJob& job, const std::set<std::string>& except);

}  // namespace tablesync::run
