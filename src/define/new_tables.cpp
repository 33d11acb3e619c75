#include "define/new_tables.h"

#include "catalog/managed.h"
#include "catalog/restore.h"
#include "define/refresh.h"
#include "define/table_jobs.h"
#include "job/job.h"
#include "pg/lock_watch.h"
#include "pg/named_locks.h"
#include "pg/session.h"
#include "run/new_tables.h"

namespace tablesync::define {
namespace {

using catalog::Definition;
using catalog::TableRules;
using core::Quoted;

struct Difference {
  core::Names added, gone;
};

bool Adds(const TableRules& rules, const std::string& source, const std::string& table) {
  const TableRules matching = job::RulesFor(rules, {source, table});
  return std::any_of(matching.begin(), matching.end(), AddsNewTables);
}

Difference Compare(const TableRules& rules, const std::string& source, const job::Listing& tables) {
  const std::string& group = rules.front().group;
  Difference difference{.added = job::NewTables(rules, source, tables)};
  // A table that was left out is not tried by each run.
  const core::Names left_out = catalog::StandingTables(group);
  std::erase_if(difference.added, [&](const std::string& table) {
    return !Adds(rules, source, table) || core::Contains(left_out, table);
  });
  const core::Names names = job::NamesOf(tables);
  const std::set<std::string> present(names.begin(), names.end());
  for (const std::string& table : catalog::HandledTables(group, source)) {
    if (!present.contains(table) && Adds(rules, source, table)) difference.gone.push_back(table);
  }
  if (difference.gone.empty()) return difference;
  const TableJobs jobs(group, source);
  std::erase_if(difference.gone,
                [&](const std::string& table) { return jobs.FindMade(table) == nullptr; });
  // A group without jobs would never run again. Its last ones stay, and are skipped.
  if (difference.added.empty() && difference.gone.size() == catalog::JobsOfGroup(group).size())
    difference.gone.clear();
  return difference;
}

void Apply(const Definition& group, const TableRules& rules, const std::string& source,
           const job::Listing& tables) {
  // Another run may have done it while we waited.
  pg::LockUntilCommit(pg::LockSpace::kCreation, source, ExclusiveLock);
  const Difference difference = Compare(rules, source, tables);
  TableJobs jobs(group.name, source);
  for (const std::string& table : difference.gone) {
    const Definition job = *jobs.FindMade(table);
    jobs.Drop(table, /*is_gone=*/true);
    catalog::LogSchemaChange(
        job, {.change = "table gone",
              .name = table,
              .detail = "its table is gone, so the job is dropped; its target remains"});
  }
  RefreshSourceIfOwned(source, jobs.sources());
  std::map<std::string, std::string> reasons;
  for (const std::string& table : difference.added) {
    const TableRules matching = job::RulesFor(rules, {source, table});
    const pg::Settings path(core::Options{{"search_path", matching.back().search_path}});
    if (const std::optional<core::Error> error = jobs.Add(table, matching)) {
      WarnLeftOut(table, *error);
      reasons[table] = "which is left out: " + error->message;
      continue;
    }
    catalog::SaveHandled(group.name, source, table, true);
    catalog::LogSchemaChange(*jobs.Find(table), run::NewTable(source, table, "which is added"));
  }
  catalog::SchemaChanges standing;
  for (const std::string& table : job::NewTables(rules, source, tables))
    standing.push_back(run::NewTable(source, table, reasons[table]));
  run::SaveNewTables(group, source, standing);
}

bool FollowSource(const Definition& group, const TableRules& rules, const std::string& source) {
  const pg::RoleSwitch owner(job::OwnerOf(group));
  job::Listing tables;
  {
    source::Sources sources(catalog::NotesOfServer);
    tables = run::ListTables(source, sources);
  }
  const Difference difference = Compare(rules, source, tables);
  if (difference.added.empty() && difference.gone.empty()) return false;
  Apply(group, rules, source, tables);
  return true;
}

}  // namespace

bool AddsNewTables(const catalog::TableRule& rule) {
  return core::Keyword<bool>(rule.options, "new_tables", {"report", "add"});
}

bool FollowTables(const Definition& group) {
  const TableRules rules = catalog::IsBeingRestored() ? TableRules() : catalog::RulesOf(group.name);
  std::set<std::string> sources;
  for (const catalog::TableRule& rule : rules) {
    if (AddsNewTables(rule)) sources.insert(rule.source);
  }
  bool has_changed = false;
  for (const std::string& source : sources) {
    const pg::LockWatch watch;
    try {
      pg::Subtransaction([&] { has_changed |= FollowSource(group, rules, source); });
    } catch (const core::Error& error) {
      if (watch.CauseOf(error)) continue;  // the next run tries again
      if (error.IsCancel()) throw;
      if (error.sqlstate.starts_with("08")) continue;  // the run will say so
      pg::Warn(group.Label() + " could not follow the tables of source " + Quoted(source) + ": " +
                   error.message,
               error.hint, error.detail);
    }
  }
  return has_changed;
}

void WarnLeftOut(const std::string& table, const core::Error& error) {
  pg::Warn("table " + Quoted(table) + " is left out: " + error.message,
           "Mend that and call sync_add_tables again, or give it a job with sync_create_job." +
               (error.hint.empty() ? "" : " " + error.hint),
           error.detail);
}

}  // namespace tablesync::define
