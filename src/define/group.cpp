#include "define/group.h"

#include "catalog/managed.h"
#include "core/job_spec.h"
#include "define/job.h"
#include "define/source.h"
#include "define/timing_options.h"
#include "pg/session.h"

namespace tablesync::define {
namespace {

using catalog::Definition;
using core::Error;
using core::Options;
using core::Quoted;
namespace sqlstate = core::sqlstate;

core::Names ChooseTables(const std::string& source, const Options& options) {
  if (!catalog::FindSource(source::RequireServer(source).name)) {
    throw Error(sqlstate::kWrongObjectType,
                "server " + Quoted(source) + " was not made by sync_add_source",
                "Create a job for each of its foreign tables, with job_group.");
  }
  const std::vector<source::TableEntry> listed = catalog::ManagedTables(source);
  core::Names known;
  for (const source::TableEntry& table : listed) known.push_back(table.name);
  const auto find_all = [&](const char* argument) {
    core::Names found;
    for (const std::string& name : core::List(options, argument)) {
      const auto position = core::FindName(known, name);
      if (!position) {
        throw Error(sqlstate::kUndefinedTable,
                    "source " + Quoted(source) + " has no table " + Quoted(name) + ", which " +
                        argument + " names",
                    "Give the table's own name, without a schema.");
      }
      found.push_back(known[*position]);
    }
    return found;
  };
  const core::Names wanted = find_all("tables");
  const core::Names unwanted = find_all("except_tables");
  core::Names chosen;
  for (const source::TableEntry& table : listed) {
    const bool is_wanted = wanted.empty() ? !table.is_view : core::Contains(wanted, table.name);
    if (is_wanted && !core::Contains(unwanted, table.name)) chosen.push_back(table.name);
  }
  return chosen;
}

void EnsureGroup(const std::string& name, const pg::Value& schedule) {
  const std::optional<Definition> previous = ClaimName(name, true, /*replace=*/true);
  Options given = previous ? previous->given : Options();
  if (schedule) given["schedule"] = *schedule;
  DefineGroup(name, previous, given);
}

}  // namespace

void DefineGroup(const std::string& name, const std::optional<Definition>& previous,
                 Options given) {
  Definition group = StartDefinition(name, true, previous);
  if (given.contains("root")) given["root"] = core::Trim(given["root"]);
  group.effective = group.given = std::move(given);
  group.effective.emplace("atomic", "true");
  group.effective.emplace("delete_instance_if_not_exists", "false");
  SetTiming(group, previous);
  if (group.deletes_missing_instances() && !group.root()) {
    throw Error(sqlstate::kInvalidParameter, "delete_instance_if_not_exists needs a root",
                "Name the job whose row decides whether an instance exists.");
  }
  const catalog::Definitions jobs = catalog::JobsOfGroup(name);
  if (!jobs.empty() && previous->root().has_value() != group.root().has_value()) {
    throw Error(sqlstate::kWrongState,
                group.Label() + " has jobs, so it cannot gain or lose a root",
                "Create a new group with the root first, and then its jobs.");
  }
  catalog::SaveDefinition(group);
  for (Definition job : jobs) {
    if (job.owner == group.owner) continue;
    job.owner = group.owner;  // a superuser has taken over from a role that is gone
    catalog::SaveDefinition(job);
  }
}

void DropGroup(const Definition& group) {
  const catalog::Definitions jobs = catalog::JobsOfGroup(group.name);
  for (const Definition& job : jobs) {
    catalog::DeleteDefinition(catalog::OpenDefinition(job.name, "job", ExclusiveLock).name);
  }
  catalog::DeleteDefinition(group.name);
  if (!jobs.empty())
    pg::Notice("also dropped its " + std::to_string(jobs.size()) + " job(s); their targets remain");
}

int64 AddTables(const std::string& source, const std::string& target_schema,
                const Options& options) {
  const core::Names schema = pg::SplitName(target_schema);
  if (schema.size() != 1 || schema[0] == source) {
    throw Error(sqlstate::kInvalidParameter, "invalid target_schema: " + target_schema,
                "Give one schema name, other than the source's own.");
  }
  RefreshSourceIfOwned(source);
  const std::string group = core::Trim(core::Find(options, "job_group").value_or(source));
  const core::Names tables = ChooseTables(source, options);
  EnsureGroup(group, core::Find(options, "schedule"));
  const catalog::Definitions existing = catalog::JobsOfGroup(group);

  source::Sources sources(catalog::NotesOfServer);
  int64 added = 0;
  int64 elsewhere = 0;
  for (const std::string& table : tables) {
    Options given{{"source", pg::DisplayName({source, table})},
                  {"target", pg::DisplayName({schema[0], table})},
                  {"job_group", group}};
    const auto has_it = std::find_if(existing.begin(), existing.end(), [&](const Definition& job) {
      return job.Option("source") == given["source"];
    });
    if (has_it != existing.end()) {
      elsewhere += static_cast<int64>(pg::ResolveName(has_it->target()).schema != schema[0]);
      continue;
    }
    if (options.contains("mode")) given["mode"] = options.at("mode");
    const std::string name = core::Join({group, table}, ".");
    try {
      const pg::ScratchMemory memory;
      DefineJob(name, ClaimName(name, false, false), given, given, sources);
    } catch (Error& error) {
      error.message = "table " + Quoted(table) + ": " + error.message;
      error.hint = core::Trim(error.hint + " To go on without it, name it in except_tables.");
      throw;
    }
    ++added;
  }
  if (elsewhere > 0) {
    pg::Warn("group " + Quoted(group) + " already syncs " + std::to_string(elsewhere) +
                 " of the tables into another schema",
             "For a second copy, give another job_group.");
  }
  return added;
}

void SetTable(const std::string& target, Options options) {
  const catalog::Definitions jobs = catalog::JobsOfTarget(target);
  const auto stored = catalog::FindTableSetting(target);
  const bool may_set = jobs.empty()
                           ? !stored || catalog::ActsForOwner(stored->owner)
                           : std::all_of(jobs.begin(), jobs.end(), [](const Definition& job) {
                               return catalog::ActsForOwner(job.owner);
                             });
  if (!may_set) {
    throw Error(sqlstate::kNoPrivilege, "permission denied for the settings of " + target,
                "They apply to all jobs that fill the table, so you must be able to change each.");
  }
  if (jobs.empty() && !stored) pg::Notice("no job fills " + target + " yet");
  CheckTiming(options);
  const core::DeleteMode mode = core::ParseDeleteMode(options);
  if (options.contains("delete_mode")) options["delete_mode"] = core::DeleteModeName(mode);
  for (const Definition& job : jobs) core::JobSpec(job.effective).CheckDeleteMode(mode);
  catalog::SaveTableSetting(target, {.owner = pg::RoleName(GetUserId()), .options = options});
}

}  // namespace tablesync::define
