// The steps of one job between run/prepare.h and run/finish.h: Read, Write and VerifyCount, in that
// order. Absent rows are taken and removed before or after Write, as run/apply_order.h decides.
// Each step does its work within a phase, and returns what the later ones need. run/scope.h calls
// them.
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
  std::optional<read::Capture> capture;
  bool is_recheck = false;
  ChosenWindow chosen;
  core::ReadFacts facts;
  read::Reading reading;
  int64 source_count = 0;         // for verify_count
  uint64 fingerprint_change = 0;  // of the writes since the reading
  TimestampTz snapshot_at = 0;
  core::Rejects earlier_rejects;   // the last run's
  core::Rejects backfill_rejects;  // the others are in the job's result
  core::Names backfilled;          // columns, by the map's names
  bool has_unfilled_rows = false;  // a bad row lacks its values in those
};

// Finds what changed. Three kinds of write do not wait for the next step: a bulk load, whose rows
// are never staged; the backfill of a job that would otherwise take its old rows for changed; and
// the parts of a long list from a log, which are written while the source fetches the next.
JobChanges Read(const OpenJob& job, const ScopeState& scope, const Prepared& prepared,
                TimestampTz stamp);

struct WriteAs {
  bool is_one_statement = false;  // the table has a foreign key to itself
  bool replaces_rows = false;     // see ScopeState::awaits_replacement
  // These are for bad rows.
  bool may_make_room = false;  // the caller would answer a unique violation by removing absent rows
  std::set<Oid> unwritten;     // tables that the run has yet to write
  const pg::RowStore* old_rows = nullptr;  // of a reload
};

// If it fails, `changes` is as it was, and the write can be tried again.
void Write(const OpenJob& job, JobChanges& changes, TimestampTz stamp, const WriteAs& how);

// The target's rows that the source lacks: those that Read found, which it hands over once, or else
// by a look at the keys. In both functions, `changes` is null for a job that has not read yet.
target::Rows TakeAbsent(const OpenJob& job, const target::Target& target, JobChanges* changes);
// Returns how many rows it deleted, marked or closed.
int64 Remove(const OpenJob& job, const target::Target& target, JobChanges* changes,
             const pg::RowStore& absent, const std::vector<target::Reference>& no_cascade,
             TimestampTz stamp);

void VerifyCount(const OpenJob& job, const JobChanges& changes);

// Makes the other jobs of the scope read everything again, because rows of theirs may be gone.
void StartOthersOver(const OpenJob& job, const std::set<std::string>& except);

}  // namespace tablesync::run
