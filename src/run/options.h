// What a caller asks of a run.
#pragma once

#include "pg/guard.h"

namespace tablesync::run {

struct RunOptions {
  [[nodiscard]] bool Resumes() const { return rows_of_earlier_chunks.has_value(); }

  bool if_due = false;
  bool recheck = false;
  bool allow_deletes = false;
  bool is_dry = false;  // the caller will roll back, so guards only warn and after_sql is left out
  bool is_of_group = false;  // the jobs were not named one by one, so a paused one is skipped
  bool skips_gone_tables = true;
  TimestampTz started_at = GetCurrentTimestamp();  // of the whole run, for a group's timeout
  std::string sync_mode = "force";                 // as a decision function is told it

  bool in_chunks = false;  // stop after a chunk if possible, so that the caller can commit
  std::optional<int64> rows_of_earlier_chunks;  // after such a commit; they count against max_rows
};

}  // namespace tablesync::run
