// Whether an instance exists, and its removal if it does not. The root job of its group decides, by
// finding a row for it or not.
#pragma once

#include "run/running_job.h"
#include "source/reader.h"

namespace tablesync::run {

class Root : pg::NonCopyable {
 public:
  // Connects to the root job's source, in a phase of `asking`, which is any job of the group.
  Root(const RunningJob& asking, source::Sources& sources);

  [[nodiscard]] bool HasRow();

 private:
  const RunningJob& asking_;
  source::Sources& sources_;
  catalog::Definition definition_;
  std::optional<source::Reader> reader_;
};

// Removes the instance from every table of the group, even if `asked` are only some of its jobs. It
// logs the others itself. The caller has locked the targets of `asked`.
void RemoveInstance(const RunningJobs& asked, source::Sources& sources);

}  // namespace tablesync::run
