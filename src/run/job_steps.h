// The steps of one job, in their order. Each takes what the one before it returned, and does its
// work within a phase. run/scope.h calls them.
#pragma once

#include "read/read_changes.h"
#include "run/choose_window.h"
#include "run/running_job.h"
#include "target/schema.h"

namespace tablesync::run {

// Creates the target, or makes it follow the source's columns.
target::SchemaChange Prepare(const OpenJob& job, source::Sources& sources);

// What a job finds of its scope when its turn comes.
struct ScopeState {
  core::DeleteMode delete_mode;
  bool is_alone;            // no other job of this run fills it
  bool was_empty;           // before a reload cleared it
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
JobChanges Read(const OpenJob& job, const ScopeState& scope,
                const target::SchemaChange& schema_change, TimestampTz stamp);

// For each write that follows the reading, once it has succeeded.
void NoteWritten(const OpenJob& job, JobChanges& changes, const target::Written& written);

// The target's rows that the source lacks: those that Read found, or else by a look at its keys.
// `changes` is null for a job that has not read yet.
target::Rows TakeAbsent(const OpenJob& job, const target::Target& target, JobChanges* changes);

void VerifyCount(const OpenJob& job, const JobChanges& changes);

// Runs after_sql, and saves the checkpoint.
void Finish(const OpenJob& job, const JobChanges& changes);

// Makes the other jobs of the scope read everything again, because rows of theirs may be gone.
void StartOthersOver(const OpenJob& job, const std::set<std::string>& except);

}  // namespace tablesync::run
