#include "define/export.h"

#include "catalog/known_shape.h"
#include "catalog/managed.h"
#include "catalog/schema_changes.h"
#include "core/job_options.h"
#include "define/definition.h"
#include "define/new_tables.h"
#include "define/table_jobs.h"
#include "job/column_options.h"
#include "pg/session.h"

namespace tablesync::define {
namespace {

using catalog::Definition;
using core::Literal;
using core::Options;

struct Call {
  std::string function;
  core::Names arguments;
};

Call CallOf(const std::string& function, const core::Names& leading, Options options) {
  Call call{.function = function};
  for (const std::string& value : leading) call.arguments.push_back(Literal(value));
  const auto add = [&](const std::string& name, const std::string& value, bool is_plain) {
    call.arguments.push_back(name + " => " + (is_plain ? value : Literal(value)));
  };
  for (const core::JobOption& option : core::JobOptions()) {
    if (const auto node = options.extract(option.name))
      add(option.name, node.mapped(),
          option.type == core::OptionType::kFlag || option.type == core::OptionType::kNumber);
  }
  for (const auto& [name, value] : options)
    add(name, value, core::Contains({"replace", "atomic", "delete_instance_if_not_exists"}, name));
  return call;
}

class Script {
 public:
  explicit Script(const std::string& schema)
      : qualifier_(core::Identifier(schema) + "."),
        own_(StartDefinition("", false, std::nullopt)),
        finds_functions_(core::Contains(core::ParseList(own_.search_path, "search_path"), schema) ||
                         schema == "pg_catalog") {}

  void AddTableSetting(const std::string& target) {
    const auto setting =
        tables_.insert(target).second ? catalog::FindTableSetting(target) : std::nullopt;
    if (setting && catalog::ActsForOwner(setting->owner))
      Add({CallOf("sync_set_table", {target}, setting->options)}, setting->owner, std::nullopt);
  }

  void AddGroup(const Definition& group) {
    Options options = group.given;
    if (group.time_zone() != catalog::ServerTimeZone()) options["time_zone"] = group.time_zone();
    if (group.is_enabled())
      options.erase("enabled");  // so that the text is the same once it has been applied
    options["replace"] = "true";
    Add({CallOf("sync_create_group", {group.name}, options)}, group.owner, std::nullopt);
  }

  // Only where the group has no jobs yet. Otherwise the rules would undo what was altered in single
  // jobs, which would start over although the next statements put it back.
  void AddRules(const Definition& group) {
    std::vector<Call> calls;
    pg::Value path;
    for (const catalog::TableRule& rule : catalog::RulesOf(group.name)) {
      Options options = rule.options;
      options["job_group"] = group.name;
      if (!rule.tables.empty()) options["tables"] = rule.tables;
      ExceptTablesWithoutJob(rule, options);
      // sync_add_tables would refuse an entry that matches no column. If the column was only
      // renamed, its job's own statement has the new name.
      const std::set<std::string> unused =
          UnusedEntries(options, rule.source,
                        job::SelectedTables({.tables = rule.tables, .options = options},
                                            catalog::ManagedTables(rule.source)));
      for (std::string entry : unused) {
        std::erase_if(entry, [](char c) { return c == '\n' || c == '\r'; });
        text_ += "-- No table has the column " + entry + ", so it is left out of the rule.\n";
      }
      job::RemoveEntries(unused, options);
      if (options.contains("transform")) path = rule.search_path;
      calls.push_back(
          CallOf("sync_add_tables", {rule.source, core::Identifier(rule.target_schema)}, options));
    }
    if (calls.empty()) return;
    // No run may start before each job has its own private columns.
    if (group.is_enabled()) {
      calls.insert(calls.begin(), CallOf("sync_alter_group", {group.name}, {{"enabled", "false"}}));
      resumed_.push_back(CallOf("sync_alter_group", {group.name}, {{"enabled", "true"}}));
    }
    Add(calls, group.owner, path,
        "EXISTS (SELECT FROM " + qualifier_ + "sync_jobs WHERE job_group = " + Literal(group.name) +
            ")");
  }

  void AddJob(const Definition& job) {
    Options options = job.given;
    job::ForgetColumns(catalog::LoadKnownShape(job.name).gone, options);
    const auto group = job.group_name() ? catalog::FindDefinition(*job.group_name()) : std::nullopt;
    if (job.time_zone() != (group ? group->time_zone() : catalog::ServerTimeZone()))
      options["time_zone"] = job.time_zone();
    options["replace"] = "true";
    Add({CallOf("sync_create_job", {job.name}, options)}, group ? own_.owner : job.owner,
        core::HasSql(options, /*shaping_rows=*/false) ? pg::Value(job.search_path) : std::nullopt);
  }

  std::string Finish() {
    Add(resumed_, own_.owner, std::nullopt);
    return text_;
  }

 private:
  static void ExceptTablesWithoutJob(const catalog::TableRule& rule, Options& options) {
    const TableJobs jobs(rule.group, rule.source);
    const std::set<std::string> handled = catalog::HandledTables(rule.group, rule.source);
    std::map<std::string, source::TableEntry> tables;
    for (const source::TableEntry& table : catalog::ManagedTables(rule.source))
      tables[table.name] = table;
    const core::Names reported = catalog::StandingTables(rule.group);
    for (const std::string& name : reported) tables.emplace(name, source::TableEntry{.name = name});
    job::Listing listing;
    for (const auto& [name, table] : tables) listing.push_back(table);
    for (const std::string& table : job::SelectedTables(rule, listing)) {
      const bool is_awaited = AddsNewTables(rule) && !handled.contains(table);
      if (jobs.FindMade(table) != nullptr || is_awaited) continue;
      std::string& list = options["except_tables"];
      list += (core::Trim(list).empty() ? "" : ", ") + core::Identifier(table);
    }
  }

  static std::string Sql(const Call& call, const std::string& qualifier,
                         const std::string& indent) {
    constexpr std::size_t kLineLength = 96;
    std::string sql = qualifier + call.function + "(" + call.arguments.front();
    std::size_t line_start = 0;
    for (const std::string& argument : std::span(call.arguments).subspan(1)) {
      const bool fits = sql.size() - line_start + argument.size() < kLineLength - indent.size();
      if (!fits) line_start = sql.size();
      sql.append(fits ? ", " : ",\n    " + indent).append(argument);
    }
    return sql + ");\n";
  }

  // A block is needed where the calls must run as another role, or under another search_path, or
  // where they are left out if the condition `unless` holds.
  void Add(const std::vector<Call>& calls, const std::string& owner, const pg::Value& path,
           const std::string& unless = "") {
    Options settings;
    if (owner != own_.owner && OidIsValid(pg::FindRole(owner))) settings["role"] = owner;
    if (path && path != own_.search_path) settings["search_path"] = *path;
    if (settings.empty() && unless.empty()) {
      for (const Call& call : calls)
        text_ += "SELECT " + Sql(call, finds_functions_ ? "" : qualifier_, "");
      return;
    }
    std::string declarations;
    std::string body = unless.empty() ? "" : "    IF " + unless + " THEN RETURN; END IF;\n";
    std::string ending;
    for (const auto& [name, value] : settings) {
      declarations += "    old_" + name + " text := current_setting(" + Literal(name) + ");\n";
      body += "    PERFORM set_config(" + Literal(name) + ", " + Literal(value) + ", true);\n";
      ending += "    PERFORM set_config(" + Literal(name) + ", old_" + name + ", true);\n";
    }
    for (const Call& call : calls) body += "    PERFORM " + Sql(call, qualifier_, "    ");
    const std::string block = (declarations.empty() ? "" : "DECLARE\n" + declarations) + "BEGIN\n" +
                              body + ending + "END ";
    std::string quote = "$$";
    while (block.find(quote) != std::string::npos) quote.insert(1, "x");
    text_ += "DO " + quote + "\n" + block + quote + ";\n";
  }

  std::string qualifier_;
  Definition own_;  // has the role and the search_path of the caller
  bool finds_functions_;
  std::set<std::string> tables_;
  std::vector<Call> resumed_;
  std::string text_;
};

}  // namespace

std::string Export(const std::optional<Definition>& only, const std::string& schema) {
  catalog::Definitions chosen = catalog::AllDefinitions();
  std::erase_if(chosen, [&](const Definition& each) {
    if (!only) return !catalog::ActsForOwner(each.owner);
    return each.name != only->name && each.group_name() != only->name &&
           each.name != only->group_name();
  });
  Script script(schema);
  for (const Definition& job : chosen) {
    if (!job.is_group) script.AddTableSetting(job.target());
  }
  for (const Definition& group : chosen) {
    if (!group.is_group) continue;
    script.AddGroup(group);
    if (!only || only->is_group) script.AddRules(group);
  }
  for (const Definition& job : chosen) {
    if (!job.is_group) script.AddJob(job);
  }
  return script.Finish();
}

}  // namespace tablesync::define
