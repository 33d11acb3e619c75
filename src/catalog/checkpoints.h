// How far each job has come. A checkpoint is a row of tablesync.position, and commits together with
// the rows that it describes. The instance is empty for a job that has none.
#pragma once

#include "catalog/access.h"

namespace tablesync::catalog {

// What the xid method must know of the last run. read/by_xid.h explains it. It is stored
// in the column `horizon`.
struct XidState {
  int64 oldest_running = 0;  // the xmin of that run's snapshot
  int64 next = 0;            // its xmax
  std::string server, tables, source_columns, read_columns;
  uint64 target_fingerprint = 0;
};

struct Checkpoint {
  // Makes the next run read everything, whatever the target holds.
  void StartOver();

  pg::Value watermark;   // the furthest cursor value that has been read
  core::Names bookmark;  // the last key read, if a run stopped among rows that tie in the cursor
  pg::Value origin;      // where the rows up to the watermark came from: see Reader::Origin
  std::optional<XidState> xids;
  bool starts_over = false;

  core::Names columns;     // those that the stored rows have been given, by the column map's names
  bool had_rows = false;   // the last run left rows in the target
  bool kept_rows = false;  // it kept the rows that the source lacked
  std::optional<TimestampTz> last_success;
};

Checkpoint LoadCheckpoint(const std::string& job, const std::string& instance);
void SaveCheckpoint(const std::string& job, const std::string& instance,
                    const Checkpoint& checkpoint);

// Both act on all of the job's instances, if none is given.
void DeleteCheckpoints(const std::string& job, const pg::Value& instance);
void StartOver(const std::string& job, const pg::Value& instance);

void ForgetXids(const std::string& job);
// Makes each instance of `job`, or of all of the target's jobs, fill this column again.
void ForgetColumn(const std::string& target, const std::string& column, const pg::Value& job = {});
void SaveRenamedColumns(const std::string& target, const core::Options& renames);

core::Names StoredInstances(const std::string& group);

}  // namespace tablesync::catalog
