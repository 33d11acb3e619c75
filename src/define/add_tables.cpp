#include "define/add_tables.h"

#include "catalog/managed.h"
#include "core/name_pattern.h"
#include "define/definition.h"
#include "define/group.h"
#include "define/new_tables.h"
#include "define/refresh.h"
#include "define/table_jobs.h"
#include "job/constants.h"
#include "pg/lock_room.h"
#include "run/new_tables.h"

namespace tablesync::define {
namespace {

using core::Error;
using core::Quoted;
namespace sqlstate = core::sqlstate;

using catalog::Definition;
using catalog::TableRule;
using core::Options;

void CheckTableNames(const TableRule& rule, const job::Listing& tables) {
  const auto unmatched = [&](const std::string& list, const char* argument) {
    std::vector<core::NamePattern> patterns = core::ParsePatterns(list, argument);
    std::erase_if(patterns, [&](const auto& pattern) {
      return !pattern.Select(job::NamesOf(tables)).empty();
    });
    return patterns;
  };
  const auto lacks = [&](const core::NamePattern& pattern, const char* argument) {
    return "source " + Quoted(rule.source) + " has no table " + Quoted(pattern.Text()) +
           ", which " + argument + " names";
  };
  for (const core::NamePattern& pattern : unmatched(rule.tables, "tables")) {
    if (!pattern.HasWildcard() || !AddsNewTables(rule))
      throw Error(sqlstate::kUndefinedTable, lacks(pattern, "tables"),
                  "Give the table's own name, without a schema.");
    pg::Notice(lacks(pattern, "tables"));
  }
  for (const auto& pattern :
       unmatched(core::Find(rule.options, "except_tables").value_or(""), "except_tables"))
    pg::Notice(lacks(pattern, "except_tables"));
}

// A misspelt name would let a private column through. An entry that the rule had before is let
// pass, since it matched when it was given.
void CheckColumnNames(const std::string& source, const core::Names& tables, const Options& changes,
                      const Options& before) {
  std::set<std::string> unused = UnusedEntries(changes, source, tables);
  for (const std::string& entry : job::PrivateEntries(before)) unused.erase(entry);
  if (unused.empty()) return;
  throw Error(sqlstate::kUndefinedColumn,
              "none of the selected tables has the column " + *unused.begin(),
              "Write column for any table, or table.column for one, with the source's own names.");
}

void CheckSelection(const TableRule& rule, const job::Listing& tables, const Options& changes,
                    const Options& before) {
  const core::Names selected = job::SelectedTables(rule, tables);
  CheckTableNames(rule, tables);
  CheckColumnNames(rule.source, selected, changes, before);
  for (const std::string& table : job::ExceptedTables({.options = before}, selected))
    pg::Notice("table " + Quoted(table) +
               " is selected now, since except_tables no longer names it");
  // Each job locks its name, its foreign table and its target's name.
  pg::RequireLockRoomHere(3 * static_cast<int64>(selected.size()));
}

void CheckRule(const TableRule& rule) {
  AddsNewTables(rule);
  core::CheckOptions(WithJobOptions({{"source", "any"}, {"target", "any"}}, rule.options));
  job::ParseConstants(core::Find(rule.options, "constants"));
}

Definition EnsureGroup(const std::string& name, const pg::Value& schedule) {
  const std::optional<Definition> previous = ClaimName(name, true, /*replace=*/true);
  Options given = previous ? previous->given : Options();
  if (schedule) given["schedule"] = *schedule;
  DefineGroup(name, previous, given);
  return *catalog::FindDefinition(name);
}

void NameTable(Error& error, const std::string& table) {
  error.message = "table " + Quoted(table) + ": " + error.message;
  error.hint = core::Trim(error.hint + " To go on without it, name it in except_tables.");
}

bool IsNamed(const TableRule& rule, const std::string& table) {
  const std::vector<core::NamePattern> patterns = core::ParsePatterns(rule.tables, "tables");
  return std::any_of(patterns.begin(), patterns.end(), [&](const core::NamePattern& pattern) {
    return !pattern.HasWildcard() && !pattern.Select({table}).empty();
  });
}

// The tables that have a job will not count as new, even once that is dropped.
void SaveForLater(const TableRule& rule, const core::Names& selected) {
  for (const std::string& entry : UnusedEntries(rule.options, rule.source, selected))
    pg::Warn("no table has the column " + entry + " now", "Check its spelling.");
  catalog::SaveRule(rule);
  const TableJobs jobs(rule.group, rule.source);
  for (const std::string& table : selected) {
    if (jobs.Find(table) != nullptr) catalog::SaveHandled(rule.group, rule.source, table, true);
  }
}

// One call's work on the tables that it selects.
struct Application {
  void Add(const std::string& table) {
    std::optional<Error> error =
        jobs.Add(table, job::RulesFor(rules, {rules.back().source, table}));
    if (!error) {
      ++added;
    } else if (error->blames_options || IsNamed(rules.back(), table)) {
      NameTable(*error, table);
      throw Error(*error);
    } else {
      left_out.emplace(table, *error);
    }
  }

  // A call that is only repeated does not undo a later one, as when a file is applied again.
  [[nodiscard]] Options ChangesFor(const std::string& table) const {
    Options applied = changes;
    for (const TableRule& rule : job::RulesFor(later, {rules.back().source, table})) {
      std::erase_if(applied, [&](const auto& option) {
        return rule.options.contains(option.first) &&
               core::Find(before, option.first) == option.second;
      });
    }
    return applied;
  }

  void Update(const std::string& table) {
    if (pg::ResolveName(jobs.Find(table)->target()).schema != rules.back().target_schema)
      ++elsewhere;
    try {
      if (jobs.FindMade(table) != nullptr) jobs.Update(table, ChangesFor(table), before);
    } catch (Error& error) {
      error.message = "table " + Quoted(table) + ": " + error.message;
      error.hint = core::Trim(error.hint +
                              " To give the options to other tables only, list those in tables. "
                              "Naming it in except_tables drops its job.");
      throw;
    }
  }

  void Run(const core::Names& selected) {
    const TableRule& rule = rules.back();
    for (const std::string& table : job::ExceptedTables(rule, jobs.Tables())) {
      if (jobs.FindMade(table) == nullptr) continue;  // two patterns match it
      pg::Notice("dropped " + jobs.FindMade(table)->Label() +
                 ", since except_tables names its table; its target remains");
      jobs.Drop(table, /*is_gone=*/false);
    }
    for (const std::string& table : selected) {
      const pg::ScratchMemory memory;
      jobs.Find(table) == nullptr ? Add(table) : Update(table);
      catalog::SaveHandled(rule.group, rule.source, table, true);
    }
    // If no table can be synced, the cause is hardly the tables.
    if (!selected.empty() && left_out.size() == selected.size()) {
      auto& [table, error] = *left_out.begin();
      NameTable(error, table);
      throw Error(error);
    }
    for (const auto& [table, error] : left_out) WarnLeftOut(table, error);
    if (elsewhere == 0) return;
    pg::Warn("group " + Quoted(rule.group) + " already syncs " + std::to_string(elsewhere) +
                 " of the tables into another schema",
             "For a second copy, give another job_group.");
  }

  TableJobs jobs;
  catalog::TableRules rules;  // this call's is the last
  catalog::TableRules later;  // given after its last call
  Options changes, before;
  int64 added = 0;
  int64 elsewhere = 0;
  std::map<std::string, Error> left_out;
};

}  // namespace

int64 AddTables(const std::string& source, const std::string& target_schema, const Options& options,
                bool later_only) {
  const core::Names schema = pg::SplitName(target_schema);
  if (schema.size() != 1 || schema[0] == source) {
    throw Error(sqlstate::kInvalidParameter, "invalid target_schema: " + target_schema,
                "Give one schema name, other than the source's own.");
  }
  if (!catalog::FindSource(source::RequireServer(source).name)) {
    throw Error(sqlstate::kWrongObjectType,
                "server " + Quoted(source) + " was not made by sync_add_source",
                "Create a job for each of its foreign tables, with job_group.");
  }
  std::unique_ptr<source::Sources> sources = TableJobs::NewSources();
  RefreshSourceIfOwned(source, *sources);
  const Definition group =
      EnsureGroup(core::Trim(core::Find(options, "job_group").value_or(source)),
                  core::Find(options, "schedule"));
  TableRule rule{.group = group.name,
                 .source = source,
                 .tables = core::Join(core::SplitOutsideQuotes(
                     core::Find(options, "tables").value_or(""), ',', "tables")),
                 .target_schema = schema[0],
                 .search_path = group.search_path};
  if (options.contains("tables") && rule.tables.empty()) {
    throw Error(sqlstate::kInvalidParameter, "tables is empty",
                "Give at least one name, or leave the argument out.");
  }
  Options changes = options;
  for (const char* name : {"job_group", "schedule", "tables"}) changes.erase(name);
  catalog::TableRules later = catalog::RulesOf(group.name);
  const auto stored = std::find_if(later.begin(), later.end(), [&](const TableRule& each) {
    return each.source == source && each.tables == rule.tables;
  });
  const Options before = stored == later.end() ? Options() : stored->options;
  later.erase(later.begin(), stored == later.end() ? stored : stored + 1);
  // The selection is always this call's. The other options stay unless they are given.
  rule.options = WithJobOptions(before, changes);
  rule.options.erase("except_tables");
  for (const auto& [name, value] : changes) rule.options[name] = value;
  CheckRule(rule);

  const job::Listing tables = catalog::ManagedTables(source);
  const core::Names selected = job::SelectedTables(rule, tables);
  if (later_only) {
    SaveForLater(rule, selected);
    return 0;
  }
  CheckSelection(rule, tables, changes, before);
  catalog::SaveRule(rule);
  Application application{.jobs = {group.name, source, std::move(sources)},
                          .rules = catalog::RulesOf(group.name),
                          .later = later,
                          .changes = changes,
                          .before = before};
  application.Run(selected);
  catalog::SchemaChanges still_new;
  for (const std::string& table : job::NewTables(application.rules, source, tables))
    still_new.push_back(run::NewTable(source, table));
  run::SaveNewTables(group, source, still_new);
  return application.added;
}

}  // namespace tablesync::define
