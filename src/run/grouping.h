// Which jobs run together.
#pragma once

#include "job/job.h"

namespace tablesync::run {

// Jobs that read one snapshot of each source, and succeed or fail together.
struct AtomicRun {
  job::Jobs jobs;
  pg::Value instance;
};

// One for an atomic group, and otherwise one for each target of a group or table schedule.
std::vector<AtomicRun> SplitIntoAtomicRuns(const job::Jobs& jobs, const pg::Value& instance);

// The same for each stored instance, if the jobs have instances.
std::vector<AtomicRun> AtomicRunsOf(const job::Jobs& jobs);

// The jobs in `due`, and those of an atomic group or a table that share a schedule with them.
std::set<std::string> WithSameSchedule(const job::Jobs& jobs, const std::set<std::string>& due);

// Those of the run's jobs that are due, with the others on their schedule.
std::set<std::string> DueJobs(const AtomicRun& run);

}  // namespace tablesync::run
