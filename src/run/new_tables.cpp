#include "run/new_tables.h"

#include "source/foreign_table.h"

namespace tablesync::run {
namespace {

std::string StartOfDetail(const std::string& source) {
  return "source " + core::Quoted(source) + " has a new table";
}

}  // namespace

job::Listing ListTables(const std::string& source, source::Sources& sources) {
  const source::Server server = source::RequireServer(source);
  job::Listing tables = sources.Remote(server).ListTables(sources.NotesOf(server).remote_schema);
  for (source::TableEntry& table : tables) table.name = source::LocalName(table.name);
  return tables;
}

catalog::SchemaChange NewTable(const std::string& source, const std::string& table,
                               const std::string& why) {
  return {.change = "new table",
          .name = table,
          .detail = StartOfDetail(source) + " " + core::Quoted(table) +
                    (why.empty() ? "; call sync_add_tables to add it" : ", " + why)};
}

void SaveNewTables(const catalog::Definition& group, const std::string& source,
                   const catalog::SchemaChanges& tables) {
  catalog::SaveStandingChanges(group, tables, StartOfDetail(source));
}

void ReportNewTables(const RunningJobs& jobs, source::Sources& sources) {
  const std::optional<catalog::Definition>& group = jobs.front().job.group;
  const catalog::TableRules rules = group ? catalog::RulesOf(group->name) : catalog::TableRules();
  std::set<std::string> names;
  for (const catalog::TableRule& rule : rules) names.insert(rule.source);
  for (const std::string& source : names) {
    const pg::Value first = catalog::FirstJobOn(group->name, source);
    const auto reporter = std::find_if(jobs.begin(), jobs.end(),
                                       [&](const RunningJob& job) { return job.name() == first; });
    if (reporter == jobs.end()) continue;
    reporter->Phase("connecting", [&] {
      catalog::SchemaChanges found;
      for (const std::string& table : job::NewTables(rules, source, ListTables(source, sources)))
        found.push_back(NewTable(source, table));
      SaveNewTables(*group, source, found);
    });
  }
}

}  // namespace tablesync::run
