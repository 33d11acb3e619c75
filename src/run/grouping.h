// Which jobs run together.
#pragma once

#include "job/job.h"

namespace tablesync::run {

// Jobs that read one snapshot of each source, and succeed or fail together.
struct AtomicRun {
  job::Jobs jobs;
  pg::Value instance;
};

// One for an atomic group, for each scope of any other group, and for each table schedule.
std::vector<AtomicRun> SplitIntoAtomicRuns(const job::Jobs& jobs, const pg::Value& instance);

// The same for each stored instance, if the jobs have instances.
std::vector<AtomicRun> AtomicRunsOf(const job::Jobs& jobs);

// The named jobs, and those of an atomic group or a table that share a schedule with them.
std::set<std::string> WithSameSchedule(const job::Jobs& jobs, const std::set<std::string>& names);

// For the scheduler. Whether the two could be in one atomic run, which is a quick test.
bool MayRunTogether(const job::Job& one, const job::Job& other);
// The atomic run of `first`, out of `related` jobs of which `due` are due.
AtomicRun ScheduledRunOf(const job::Job& first, job::Jobs related,
                         const std::set<std::string>& due);

// Those of the run's jobs that are due, with the others on their schedule.
std::set<std::string> DueJobs(const AtomicRun& run);

}  // namespace tablesync::run
