// Logs a failed run from another process, so that the record outlives the caller's rollback.
#pragma once

#include "run/report.h"

namespace tablesync::worker {

// Warns if that is not possible.
void RecordApart(const catalog::RunRecords& records);

// Logs the run as interrupted if this process is terminated while the object lives.
class TerminationWatch : pg::NonCopyable {
 public:
  explicit TerminationWatch(run::Report& report);
  ~TerminationWatch();

 private:
  run::Report* outer_;
};

}  // namespace tablesync::worker
