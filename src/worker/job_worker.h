// Runs jobs in a background worker.
#pragma once

#include "run/atomic_run.h"

namespace tablesync::worker {

struct Task {
  int64 run_id;
  core::Names jobs;  // of one owner and group, or sharing a table's schedule
  std::string started_by;
  bool is_scheduled = false;  // it takes one of tablesync.max_workers
  bool is_continuous = false;
  bool is_lasting = false;  // see worker/shared.h
  int retry = 0;
  bool allow_deletes = false;
  bool is_of_group = false;  // it starts a run of the jobs' group, which first follows new tables
  TimestampTz started_at = GetCurrentTimestamp();  // of the run that the task is part of
};

// Returns once the worker has logged the jobs as running.
void StartTask(const Task& task, const std::string& owner,
               const std::function<bool()>& keep_waiting);

}  // namespace tablesync::worker
