// What a caller asks of a run.
#pragma once

#include "pg/guard.h"
#include "source/pool.h"

namespace tablesync::run {

struct Report;

struct RunOptions {
  [[nodiscard]] bool Resumes() const { return rows_of_earlier_chunks.has_value(); }

  bool if_due = false;
  bool recheck = false;
  bool allow_deletes = false;
  bool is_dry = false;  // the caller will roll back, so guards only warn and after_sql is left out
  bool is_of_group = false;   // the jobs were not named one by one, so a paused one is skipped
  bool is_scheduled = false;  // the scheduler has chosen the jobs, and left out the paused ones
  bool skips_gone_tables = true;
  bool keeps_others_waiting = false;  // it has locks of earlier atomic runs, or a scarce worker
  bool runs_alone = false;            // no other instance may run on its targets meanwhile
  bool has_lock_budget = false;       // see run/lock_budget.h
  bool locks_whole_group = false;     // none of its jobs can be altered meanwhile
  TimestampTz started_at = GetCurrentTimestamp();  // of the whole run, for a group's timeout
  std::string sync_mode = "force";                 // as a decision function is told it

  bool in_chunks = false;  // stop after a chunk if possible, so that the caller can commit
  std::optional<int64> rows_of_earlier_chunks;  // after such a commit; they count against max_rows

  source::Pool* kept_connections = nullptr;  // for a caller that has more to run

  // These are for a continuous worker.
  bool reports_new_tables = true;
  std::function<void(const Report&)> log;  // in place of a record for each job
};

}  // namespace tablesync::run
