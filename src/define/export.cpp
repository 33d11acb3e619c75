#include "define/export.h"

#include "catalog/known_shape.h"
#include "core/job_options.h"
#include "define/definition.h"
#include "define/table_jobs.h"
#include "define/table_settings.h"
#include "job/column_options.h"
#include "job/job.h"
#include "pg/session.h"

namespace tablesync::define {
namespace {

using catalog::Definition;
using core::Literal;
using core::Options;

struct Call {
  std::string function;
  core::Names arguments;
  pg::Value search_path;  // if its options have SQL. Whoever applies the script may have another.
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
    add(name, value,
        core::Contains({"replace", "atomic", "delete_instance_if_not_exists", "later_only"}, name));
  return call;
}

class Script {
 public:
  explicit Script(const std::string& schema)
      : qualifier_(core::Identifier(schema) + "."),
        own_(StartDefinition("", false, std::nullopt)),
        finds_functions_(core::Contains(core::ParseList(own_.search_path, "search_path"), schema) ||
                         schema == "pg_catalog") {}

  // The caller makes them anew if the script could not do so as their owner.
  void AddTableSetting(const job::Job& job) {
    const std::string& target = job.target();
    if (job.table.empty() || !tables_.insert(target).second) return;
    const std::string setter = catalog::FindTableSetting(target).value().owner;
    const Call call = CallOf("sync_set_table", {target}, job.table);
    if (!job.former_setter && catalog::ActsForOwner(setter)) {
      Add({call}, setter);
    } else if (MayChangeAll(catalog::JobsOfTarget(target))) {
      Add({call}, own_.owner);
    } else {
      pg::Warn("the export lacks the settings of " + target,
               "Other roles' jobs fill it too. Export as a role that may change them all.");
    }
  }

  void AddGroup(const Definition& group) {
    Options options = group.given;
    if (group.time_zone() != catalog::ServerTimeZone()) options["time_zone"] = group.time_zone();
    if (group.is_enabled())
      options.erase("enabled");  // so that the text is the same once it has been applied
    options["replace"] = "true";
    Add({CallOf("sync_create_group", {group.name}, options)}, group.owner);
  }

  // They come after the jobs, which they leave as they are, and in one statement, so that no run
  // adds a table under only some of them.
  void AddRules(const Definition& group) {
    std::vector<Call> calls;
    for (const catalog::TableRule& rule : catalog::RulesOf(group.name)) {
      Options options = rule.options;
      options["job_group"] = group.name;
      options["later_only"] = "true";
      if (!rule.tables.empty()) options["tables"] = rule.tables;
      ExceptTablesWithoutJob(rule, options);
      calls.push_back(
          CallOf("sync_add_tables", {rule.source, core::Identifier(rule.target_schema)}, options));
      if (options.contains("transform")) calls.back().search_path = rule.search_path;
    }
    if (!calls.empty()) Add(calls, group.owner);
  }

  void AddJob(const Definition& job) {
    Options options = job.given;
    job::ForgetColumns(catalog::LoadKnownShape(job.name).gone, options);
    const auto group = job.group_name() ? catalog::FindDefinition(*job.group_name()) : std::nullopt;
    if (job.time_zone() != (group ? group->time_zone() : catalog::ServerTimeZone()))
      options["time_zone"] = job.time_zone();
    options["replace"] = "true";
    Call call = CallOf("sync_create_job", {job.name}, options);
    if (core::HasSql(options, /*shaping_rows=*/false)) call.search_path = job.search_path;
    Add({call}, group ? own_.owner : job.owner);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  // A job that the user dropped must not come back as that of a new table.
  static void ExceptTablesWithoutJob(const catalog::TableRule& rule, Options& options) {
    const TableJobs jobs(rule.group, rule.source);
    job::Listing handled;
    for (const std::string& name : catalog::HandledTables(rule.group, rule.source))
      handled.push_back({.name = name});
    for (const std::string& table : job::SelectedTables(rule, handled)) {
      if (jobs.Find(table) != nullptr) continue;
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

  // A block is needed for several calls, and for one that needs another role or a search_path.
  void Add(const std::vector<Call>& calls, const std::string& owner) {
    const auto set = [](const std::string& name, const std::string& value) {
      return "    PERFORM set_config(" + Literal(name) + ", " + value + ", true);\n";
    };
    std::set<std::string> changed;
    std::string body;
    if (owner != own_.owner && OidIsValid(pg::FindRole(owner))) {
      changed.insert("role");
      body = set("role", Literal(owner));
    }
    for (const Call& call : calls) {
      if (call.search_path) {
        changed.insert("search_path");
        body += set("search_path", Literal(*call.search_path));
      }
      body += "    PERFORM " + Sql(call, qualifier_, "    ");
    }
    if (changed.empty() && calls.size() == 1) {
      text_ += "SELECT " + Sql(calls.front(), finds_functions_ ? "" : qualifier_, "");
      return;
    }
    std::string declarations;
    std::string ending;
    for (const std::string& name : changed) {
      declarations += "    old_" + name + " text := current_setting(" + Literal(name) + ");\n";
      ending += set(name, "old_" + name);
    }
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
    if (!job.is_group) script.AddTableSetting(job::JobOf(job));
  }
  for (const Definition& group : chosen) {
    if (group.is_group) script.AddGroup(group);
  }
  for (const Definition& job : chosen) {
    if (!job.is_group) script.AddJob(job);
  }
  for (const Definition& group : chosen) {
    if (group.is_group && (!only || only->is_group)) script.AddRules(group);
  }
  return script.text();
}

}  // namespace tablesync::define
