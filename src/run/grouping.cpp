#include "run/grouping.h"

#include "catalog/checkpoints.h"
#include "run/due.h"

namespace tablesync::run {
namespace {

using job::Job;
using job::Jobs;
using job::Level;

// The same for all jobs that get their schedule from one place.
std::string ScheduleOwner(const Job& job) {
  switch (job.LevelOf("schedule")) {
    case Level::kJob:
      return "job " + job.name();
    case Level::kTable:
      return "table " + job.target();
    case Level::kGroup:
      return "group " + job.group->name;
  }
  __builtin_unreachable();
}

}  // namespace

std::vector<AtomicRun> SplitIntoAtomicRuns(const Jobs& jobs, const pg::Value& instance) {
  std::vector<AtomicRun> runs;
  std::map<std::string, std::size_t> by_name;
  for (const Job& job : jobs) {
    std::string name = job.group ? "group " + job.group->name : ScheduleOwner(job);
    if (!job.IsInAtomicGroup()) name += " " + job.target() + " " + job.definition.owner;
    const auto [found, is_new] = by_name.emplace(name, runs.size());
    if (is_new) runs.push_back({.instance = instance});
    runs[found->second].jobs.push_back(job);
  }
  return runs;
}

std::vector<AtomicRun> AtomicRunsOf(const Jobs& jobs) {
  if (jobs.empty() || !jobs.front().HasInstances()) return SplitIntoAtomicRuns(jobs, std::nullopt);
  std::vector<AtomicRun> runs;
  for (const std::string& instance : catalog::StoredInstances(jobs.front().group->name)) {
    for (AtomicRun& run : SplitIntoAtomicRuns(jobs, instance)) runs.push_back(std::move(run));
  }
  return runs;
}

std::set<std::string> WithSameSchedule(const Jobs& jobs, const std::set<std::string>& due) {
  const auto bond = [](const Job& job) {
    const bool runs_apart = job.LevelOf("schedule") == Level::kGroup && !job.IsInAtomicGroup();
    return ScheduleOwner(job) + (runs_apart ? job.target() : "");
  };
  std::set<std::string> bonds;
  for (const Job& job : jobs) {
    if (due.contains(job.name())) bonds.insert(bond(job));
  }
  std::set<std::string> all;
  for (const Job& job : jobs) {
    if (bonds.contains(bond(job))) all.insert(job.name());
  }
  return all;
}

std::set<std::string> DueJobs(const AtomicRun& run) {
  std::set<std::string> due;
  for (const Job& job : run.jobs) {
    if (IsDue(job, run.instance.value_or(""))) due.insert(job.name());
  }
  return WithSameSchedule(run.jobs, due);
}

}  // namespace tablesync::run
