// The schedule, decision and timeout that a job has or inherits.
#pragma once

#include "catalog/positions.h"
#include "catalog/run_log.h"
#include "core/schedule.h"

namespace tablesync::sync {

// A job with all that it inherits from.
struct Job {
  Job(catalog::Definition job, std::optional<catalog::Definition> its_group);

  [[nodiscard]] const std::string& name() const { return definition.name; }
  [[nodiscard]] std::string target() const { return *definition.Option("target"); }
  [[nodiscard]] bool HasInstances() const { return group && group->Option("root"); }
  [[nodiscard]] bool IsInAtomicGroup() const { return group && group->Option("atomic") == "true"; }

  // The job's own, else its table's, else its group's.
  [[nodiscard]] pg::Value Inherited(const std::string& option) const;

  // The same for all jobs that get `option` from one place.
  [[nodiscard]] std::string Origin(const std::string& option) const;

  catalog::Definition definition;
  std::optional<catalog::Definition> group;
  core::Options table;
};

using Jobs = std::vector<Job>;

Oid OwnerOf(const catalog::Definition& job);

// The jobs that a name stands for.
Jobs JobsOf(const catalog::Definition& definition);

// Checks schedule, decision, timeout and time_zone, and puts them in standard form.
void CheckTiming(core::Options& options);

bool IsDue(const Job& job, const std::string& instance);

// When the scheduler will run the job, if ever.
std::optional<TimestampTz> NextRun(const Job& job, const catalog::History& history);

// Calls the job's decision function, if it has one.
bool IsAllowed(const Job& job, const pg::Value& instance, const std::string& sync_mode);

}  // namespace tablesync::sync
