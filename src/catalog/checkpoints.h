// How far each job has come. A checkpoint is a row of tablesync.position, and commits together with
// the rows that it describes. The instance is empty for a job that has none.
#pragma once

#include "catalog/access.h"
#include "core/changed_keys.h"
#include "core/xid_snapshot.h"

namespace tablesync::catalog {

// What the xid method must know of the last run. read/by_xid.h explains it. It is stored
// in the column `horizon`.
struct XidState {
  core::XidSnapshot snapshot;
  std::string server, source_columns, read_columns;
  std::string tables, target_partitions;  // as core::AddedParts takes them
  uint64 target_fingerprint = 0;
};

// What reading by the log must know of the last run. It is stored in the column `captured`.
struct Captured {
  std::string source;
  core::LogPosition position;
  std::optional<core::XidSnapshot> snapshot;  // for a run that skips the log
  std::string table, read_columns, target;    // digests, which must be the same in the next run
  std::string parts;                          // of the source's table, which may become more
  bool found_absent = false;                  // the run left no row that the source lacked
};

struct Checkpoint {
  // Makes the next run read everything, whatever the target holds.
  void StartOver();

  pg::Value watermark;   // the furthest cursor value that has been read
  core::Names bookmark;  // the last key read, if a run stopped among rows that tie in the cursor
  pg::Value origin;      // where the rows up to the watermark came from: see Reader::Origin
  std::optional<XidState> xids;
  std::optional<Captured> captured;
  bool starts_over = false;

  core::Names columns;     // those that the stored rows have been given, by the column map's names
  bool had_rows = false;   // the last run left rows in the target
  bool kept_rows = false;  // it kept the rows that the source lacked
  std::optional<TimestampTz> last_success;  // when that run began
  std::optional<TimestampTz> snapshot_at;   // just before it took its snapshot
  std::optional<TimestampTz> compared_at;   // when all rows were last compared, or loaded
};

Checkpoint LoadCheckpoint(const std::string& job, const std::string& instance);
void SaveCheckpoint(const std::string& job, const std::string& instance,
                    const Checkpoint& checkpoint);

// Both act on all of the job's instances, if none is given.
void DeleteCheckpoints(const std::string& job, const pg::Value& instance);
void StartOver(const std::string& job, const pg::Value& instance);

// Makes the job compare all rows once, unless it has a cursor.
void ForgetShortcuts(const std::string& job);
// The same as far as the log is concerned, for all jobs of a target.
void ForgetCaptured(const std::string& target);

// The log positions of the source's jobs that are not paused, by job. Nothing if this transaction
// has saved one, since it may yet roll back.
std::optional<std::map<std::string, core::LogPosition>> CommittedPositions(
    const std::string& source);
bool HasCaptured(const std::string& source);  // whether any job has a position there
// Makes each instance of `job`, or of all of the target's jobs, fill this column again.
void ForgetColumn(const std::string& target, const std::string& column, const pg::Value& job = {});
// The reverse, for one job.
void CountAsFilled(const std::string& target, const std::string& column, const std::string& job);
void SaveRenamedColumns(const std::string& target, const core::Options& renames);

core::Names StoredInstances(const std::string& group);

}  // namespace tablesync::catalog
