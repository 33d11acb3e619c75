// A unit of work: jobs that read one snapshot of each source, and succeed or fail together.
#pragma once

#include "sync/job_run.h"

namespace tablesync::sync {

struct Unit {
  Jobs jobs;
  pg::Value instance;
};

// One unit for an atomic group, and otherwise one for each target of a group or table schedule.
std::vector<Unit> SplitIntoUnits(const Jobs& jobs, const pg::Value& instance);

// The same for each stored instance, if the jobs have instances.
std::vector<Unit> UnitsOf(const Jobs& jobs);

catalog::RunRecords NewRecords(const Unit& unit, std::optional<int64> run_id,
                               const std::string& started_by);

// The jobs that are due, and those of an atomic group or a table that share a schedule with them.
std::set<std::string> WithCompanions(const Jobs& jobs, const std::set<std::string>& due);
std::set<std::string> DueJobs(const Unit& unit);

struct Outcome {
  std::optional<core::Error> error;
  bool has_more = false;
};

// Runs in a subtransaction, and fills in `records`, which has one for each job. They are logged
// with the rows if all went well. After a failure nothing has changed, and the caller logs them.
Outcome RunUnit(const Unit& unit, const RunOptions& options, catalog::RunRecords& records);

void MarkFailed(catalog::RunRecords& records, const core::Error& error);

}  // namespace tablesync::sync
