#include "run/grouping.h"

#include "catalog/checkpoints.h"
#include "job/scope_key.h"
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

// Numbers the scopes of the jobs that it is asked about.
class Scopes {
 public:
  // For a job of a group that is not atomic, the same as for those that fill the same rows.
  std::string PartOf(const Job& job) {
    if (!job.group || job.IsInAtomicGroup()) return "";
    return " " +
           std::to_string(
               numbers_.emplace(job::ScopeKey(job.definition), numbers_.size()).first->second);
  }

 private:
  std::map<job::ScopeKey, std::size_t> numbers_;
};

}  // namespace

std::set<std::string> WithSameSchedule(const Jobs& jobs, const std::set<std::string>& names) {
  if (names.empty()) return names;
  Scopes scopes;
  const auto schedule_of = [&](const Job& job) { return ScheduleOwner(job) + scopes.PartOf(job); };
  std::set<std::string> schedules;
  for (const Job& job : jobs) {
    if (names.contains(job.name())) schedules.insert(schedule_of(job));
  }
  std::set<std::string> all;
  for (const Job& job : jobs) {
    if (schedules.contains(schedule_of(job))) all.insert(job.name());
  }
  return all;
}

std::vector<AtomicRun> SplitIntoAtomicRuns(const Jobs& jobs, const pg::Value& instance) {
  std::vector<AtomicRun> runs;
  std::map<std::string, std::size_t> by_name;
  Scopes scopes;
  for (const Job& job : jobs) {
    std::string name = job.group ? "group " + job.group->name : ScheduleOwner(job);
    if (!job.IsInAtomicGroup())
      name += " " + job.target() + " " + job.definition.owner + scopes.PartOf(job);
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

bool MayRunTogether(const Job& one, const Job& other) {
  return one.definition.group_name() == other.definition.group_name() &&
         one.definition.owner == other.definition.owner &&
         (one.IsInAtomicGroup() || one.target() == other.target());
}

AtomicRun ScheduledRunOf(const Job& first, Jobs related, const std::set<std::string>& due) {
  const std::set<std::string> running = WithSameSchedule(related, due);
  std::erase_if(related, [&](const Job& job) { return !running.contains(job.name()); });
  for (AtomicRun& run : SplitIntoAtomicRuns(related, std::nullopt)) {
    const auto is_first = [&](const Job& job) { return job.name() == first.name(); };
    if (std::any_of(run.jobs.begin(), run.jobs.end(), is_first)) return std::move(run);
  }
  return {.jobs = {first}};
}

std::set<std::string> DueJobs(const AtomicRun& run) {
  std::set<std::string> due;
  for (const Job& job : run.jobs) {
    if (!job.IsPaused() && IsDue(job, run.instance.value_or(""))) due.insert(job.name());
  }
  return WithSameSchedule(run.jobs, due);
}

}  // namespace tablesync::run
