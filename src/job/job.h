// A job, with the table settings and the group that it inherits from.
#pragma once

#include "catalog/definitions.h"
#include "core/job_spec.h"

namespace tablesync::job {

enum class Level { kJob, kTable, kGroup };

struct Job {
  Job(catalog::Definition job, std::optional<catalog::Definition> its_group);

  [[nodiscard]] const std::string& name() const { return definition.name; }
  [[nodiscard]] const std::string& target() const { return definition.target(); }
  [[nodiscard]] bool HasInstances() const { return group && group->root(); }
  [[nodiscard]] bool IsPaused() const {
    return !definition.is_enabled() || (group && !group->is_enabled());
  }
  [[nodiscard]] bool IsInAtomicGroup() const { return group && group->is_atomic(); }

  // The job's own, else its table's, else its group's.
  [[nodiscard]] pg::Value Inherited(const std::string& option) const;
  // Where that comes from. An option that nobody has set counts as the group's, if there is one.
  [[nodiscard]] Level LevelOf(const std::string& option) const;

  [[nodiscard]] core::DeleteMode TableDeleteMode() const { return core::ParseDeleteMode(table); }
  // The stronger of that and the one that the job's own policy implies.
  [[nodiscard]] core::DeleteMode DeleteModeWith(const core::WritePolicy& policy) const {
    return std::max(policy.ImpliedDeleteMode(), TableDeleteMode());
  }
  // Whether sync_set_table has given the target a delete mode, even `off`.
  [[nodiscard]] bool TableHasDeleteMode() const { return table.contains("delete_mode"); }

  // The role that made the table's settings may be dropped, or lose its rights. Without them the
  // job could lose its schedule in silence, so they stay, and fail each run until someone adopts
  // them.
  void RequireSetter() const;

  catalog::Definition definition;
  std::optional<catalog::Definition> group;
  core::Options table;  // the target's settings, if whoever made them could change the job itself
  pg::Value former_setter;
};

using Jobs = std::vector<Job>;

// With its group, if it has one.
Job JobOf(const catalog::Definition& job);
// The jobs that a name stands for.
Jobs JobsOf(const catalog::Definition& definition);

Oid OwnerOf(const catalog::Definition& job);

// The settings under which a job's values and SQL mean the same for every caller.
core::Options FixedSettings(const catalog::Definition& job);

}  // namespace tablesync::job
