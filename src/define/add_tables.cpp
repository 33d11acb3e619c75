#include "define/add_tables.h"

#include "catalog/managed.h"
#include "define/definition.h"
#include "define/group.h"
#include "define/job.h"
#include "define/source.h"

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
      DefineJob(name, ClaimName(name, /*is_group=*/false, /*replace=*/false), given, given,
                sources);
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

}  // namespace tablesync::define
