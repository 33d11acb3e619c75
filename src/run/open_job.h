// Connects to the sources of an attempt's jobs, and gives each job its plan.
#pragma once

#include "job/plan.h"
#include "read/by_log.h"
#include "run/running_job.h"
#include "source/reader.h"

namespace tablesync::run {

// A job whose source is connected and described.
struct OpenJob : RunningJob {
  // For a read that counts in the job's result.
  [[nodiscard]] read::Context ContextFor(const target::Target& target) const {
    return {.plan = plan, .reader = *reader, .target = target, .stats = result.read};
  }

  std::unique_ptr<source::Reader> reader;
  job::Plan plan;
  std::optional<read::Capture> capture;  // if its source has a log
  // The targets that the attempt's jobs with a log have read so far. They all share it.
  std::shared_ptr<std::set<Oid>> read_targets;
};

using OpenJobs = std::vector<OpenJob>;

// In two steps, since all sources must be locked before any is described. The second also checks
// that each name still means what it did in the snapshot. A job whose table is gone is skipped: it
// has no reader, and is not among the open ones.
using Readers = std::vector<std::unique_ptr<source::Reader>>;
Readers ConnectJobs(const RunningJobs& jobs, source::Sources& sources);
OpenJobs DescribeJobs(const RunningJobs& jobs, Readers readers, source::Sources& sources);

}  // namespace tablesync::run
