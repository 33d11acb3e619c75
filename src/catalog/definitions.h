// Jobs, groups and the settings of target tables.
#pragma once

#include "catalog/access.h"

namespace tablesync::catalog {

// A job or a group, as stored. core::JobSpec has all of a job's options in typed form.
struct Definition {
  std::string name;
  bool is_group = false;
  std::string owner;
  core::Options given;      // the arguments as the user gave them
  core::Options effective;  // with defaults and detected values
  std::string search_path;
  TimestampTz defined_at = 0;

  [[nodiscard]] pg::Value Option(const std::string& option) const {
    return core::Find(effective, option);
  }

  // Of a job.
  [[nodiscard]] const std::string& target() const { return effective.at("target"); }
  [[nodiscard]] pg::Value group_name() const { return Option("job_group"); }
  [[nodiscard]] int retries() const { return std::stoi(effective.at("retries")); }

  // Of a group.
  [[nodiscard]] bool is_atomic() const { return core::Flag(effective, "atomic", true); }
  [[nodiscard]] pg::Value root() const { return Option("root"); }
  [[nodiscard]] bool deletes_missing_instances() const {
    return core::Flag(effective, "delete_instance_if_not_exists", false);
  }

  // Of either.
  [[nodiscard]] bool is_enabled() const { return core::Flag(effective, "enabled", true); }
  [[nodiscard]] std::string time_zone() const { return Option("time_zone").value_or("UTC"); }
  [[nodiscard]] std::string Label() const {
    return (is_group ? "group " : "job ") + core::Quoted(name);
  }
};

using Definitions = std::vector<Definition>;

std::optional<Definition> FindDefinition(const std::string& name);

// Without the blanks around it, unless a job has them in its name, as that of table "orders " does.
std::string StoredName(const std::string& typed_name);

// Finds a name as a user typed it, checks that the user may use it, and locks it until commit.
// `kind` is "job", "group" or "job or group".
Definition OpenDefinition(const std::string& typed_name, const std::string& kind, LOCKMODE lock);

Definitions AllDefinitions();
// Those that have or may inherit a schedule other than `manual`, or a run that may be tried again.
Definitions JobsToSchedule();
Definitions JobsOfGroup(const std::string& group);
Definitions JobsOfTarget(const std::string& target);
// Only their effective options. This also works before the extension is updated.
std::vector<core::Options> OptionsOfTarget(const std::string& target);
bool HasOtherJobs(const Definition& job);  // whether its target has

void SaveDefinition(const Definition& definition);
void DeleteDefinition(const std::string& name);
// The table has been renamed, and its jobs and settings go with it.
void SaveRenamedTarget(const std::string& target, const std::string& new_name);

struct TableSetting {
  std::string owner;
  core::Options options;
};

std::optional<TableSetting> FindTableSetting(const std::string& target);
void SaveTableSetting(const std::string& target, const TableSetting& setting);
// Whether the settings of its target have held for this job, even if their owner has since lost the
// right to change it.
bool HasInherited(const Definition& job);

}  // namespace tablesync::catalog
