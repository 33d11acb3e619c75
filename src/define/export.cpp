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

// A call, with the role or search_path that it needs.
struct Step {
  Call call;
  Options settings;
};

constexpr const char* kIndent = "    ";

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
      Add(StepOf(CallOf("sync_set_table", {target}, setting->options), setting->owner));
  }

  void AddGroup(const Definition& group) {
    Options options = group.given;
    if (group.time_zone() != catalog::ServerTimeZone()) options["time_zone"] = group.time_zone();
    if (group.is_enabled())
      options.erase("enabled");  // so that the text is the same once it has been applied
    options["replace"] = "true";
    Add(StepOf(CallOf("sync_create_group", {group.name}, options), group.owner));
  }

  // The group's rules and jobs are one statement, so that no run can start before each job has its
  // own private columns.
  void AddJobs(const Definition& group, const catalog::Definitions& jobs) {
    std::string body = RulesOf(group);
    const bool has_rules = !body.empty();
    for (const Definition& job : jobs) {
      if (job.group_name() != group.name) continue;
      const Step step = JobStep(job);
      if (has_rules) {
        body += Block(step, kIndent);
      } else {
        Add(step);
      }
    }
    if (has_rules) AddDo("BEGIN\n" + body + "END;\n");
  }

  void AddJob(const Definition& job) { Add(JobStep(job)); }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  [[nodiscard]] Step JobStep(const Definition& job) const {
    Options options = job.given;
    job::ForgetColumns(catalog::LoadKnownShape(job.name).gone, options);
    const auto group = job.group_name() ? catalog::FindDefinition(*job.group_name()) : std::nullopt;
    if (job.time_zone() != (group ? group->time_zone() : catalog::ServerTimeZone()))
      options["time_zone"] = job.time_zone();
    options["replace"] = "true";
    Step step =
        StepOf(CallOf("sync_create_job", {job.name}, options), group ? own_.owner : job.owner);
    if (core::HasSql(options, /*shaping_rows=*/false))
      step.settings["search_path"] = job.search_path;
    return step;
  }

  // They are skipped where the group has them already, which its own export tells by having the
  // same mark. Otherwise they would undo what was altered in single jobs, which would then start
  // over.
  std::string RulesOf(const Definition& group) {
    std::string calls;
    uint64 hash = 0;
    for (const catalog::TableRule& rule : catalog::RulesOf(group.name)) {
      std::optional<Options> options = RuleOptions(rule);
      if (!options) continue;
      const core::Names leading{rule.source, core::Identifier(rule.target_schema)};
      Step step = StepOf(CallOf("sync_add_tables", leading, *options), group.owner);
      if (options->contains("transform")) step.settings["search_path"] = rule.search_path;
      calls += Block(step, std::string(kIndent) + kIndent);
      options->erase("except_tables");  // which grows as tables appear
      hash = pg::HashBytes(Sql(CallOf("", leading, *options), "", ""), hash);
    }
    if (calls.empty()) return "";
    const std::string name = Literal(group.name);
    return std::string(kIndent) + "IF NOT EXISTS (SELECT FROM " + qualifier_ +
           "sync_jobs WHERE job_group = " + name + ")\n" + kIndent + "OR strpos(" + qualifier_ +
           "sync_export(" + name + "), 'rules " + std::to_string(hash) + "') = 0 THEN\n" + calls +
           kIndent + "END IF;\n";
  }

  // Without the tables that have no job and the columns that are gone, since sync_add_tables may
  // refuse those. Nothing if no table is left.
  std::optional<Options> RuleOptions(const catalog::TableRule& rule) {
    Options options = rule.options;
    options["job_group"] = rule.group;
    ExceptTablesWithoutJob(rule, options);
    const core::Names selected = job::SelectedTables({.tables = rule.tables, .options = options},
                                                     catalog::ManagedTables(rule.source));
    if (!rule.tables.empty()) {
      core::Names tables = core::SplitOutsideQuotes(rule.tables, ',', "tables");
      std::erase_if(tables, [&](const std::string& entry) {
        const core::NamePattern pattern(entry);
        return !MayAwait(rule, pattern) && pattern.Select(selected).empty();
      });
      if (tables.empty()) return std::nullopt;
      options["tables"] = core::Join(tables);
    }
    // If a column was only renamed, its job's own statement has the new name.
    const std::set<std::string> unused = UnusedEntries(options, rule.source, selected);
    for (std::string entry : unused) {
      std::erase_if(entry, [](char c) { return c == '\n' || c == '\r'; });
      text_ += "-- No table has the column " + entry + ", so it is left out of the rule.\n";
    }
    job::RemoveEntries(unused, options);
    return options;
  }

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

  [[nodiscard]] Step StepOf(Call call, const std::string& owner) const {
    Step step{.call = std::move(call)};
    if (owner != own_.owner && OidIsValid(pg::FindRole(owner))) step.settings["role"] = owner;
    return step;
  }

  // The step in PL/pgSQL.
  [[nodiscard]] std::string Block(const Step& step, const std::string& indent) const {
    if (step.settings.empty()) return indent + "PERFORM " + Sql(step.call, qualifier_, indent);
    const std::string inner = indent + kIndent;
    const auto set = [&](const std::string& name, const std::string& value) {
      return inner + "PERFORM set_config(" + Literal(name) + ", " + value + ", true);\n";
    };
    std::string declarations;
    std::string body;
    std::string ending;
    for (const auto& [name, value] : step.settings) {
      declarations.append(inner + "old_")
          .append(name + " text := current_setting(" + Literal(name) + ");\n");
      body += set(name, Literal(value));
      ending += set(name, "old_" + name);
    }
    return indent + "DECLARE\n" + declarations + indent + "BEGIN\n" + body + inner + "PERFORM " +
           Sql(step.call, qualifier_, inner) + ending + indent + "END;\n";
  }

  void AddDo(const std::string& block) {
    std::string quote = "$$";
    while (block.find(quote) != std::string::npos) quote.insert(1, "x");
    text_ += "DO " + quote + "\n" + block + quote + ";\n";
  }

  void Add(const Step& step) {
    if (!step.settings.empty()) return AddDo(Block(step, ""));
    text_ += "SELECT " + Sql(step.call, finds_functions_ ? "" : qualifier_, "");
  }

  std::string qualifier_;
  Definition own_;  // has the role and the search_path of the caller
  bool finds_functions_;
  std::set<std::string> tables_;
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
    if (!only || only->is_group) script.AddJobs(group, chosen);
  }
  for (const Definition& job : chosen) {
    if (!job.is_group && (!job.group_name() || (only && !only->is_group))) script.AddJob(job);
  }
  return script.text();
}

}  // namespace tablesync::define
