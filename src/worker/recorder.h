// Logs a failed run from another process, so that the record outlives the caller's rollback.
#pragma once

#include "catalog/run_log.h"

namespace tablesync::worker {

// Warns if that is not possible.
void RecordApart(const catalog::RunRecords& records);

// Logs `records` as interrupted if this process is terminated while the object lives.
class TerminationWatch : pg::NonCopyable {
 public:
  explicit TerminationWatch(const catalog::RunRecords& records);
  ~TerminationWatch();

 private:
  const catalog::RunRecords* outer_;
};

}  // namespace tablesync::worker
