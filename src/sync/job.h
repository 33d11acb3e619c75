// A job, with the table settings and the group that it inherits from.
#pragma once

#include "catalog/definitions.h"

namespace tablesync::sync {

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

}  // namespace tablesync::sync
