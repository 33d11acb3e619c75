#include "job/table_rule.h"

#include "catalog/definitions.h"
#include "core/name_pattern.h"
#include "job/column_options.h"

namespace tablesync::job {
namespace {

core::Names ExceptedEntries(const core::Options& options) {
  return core::SplitOutsideQuotes(core::Find(options, "except_columns").value_or(""), ',',
                                  "except_columns");
}

core::Options TransformEntries(const core::Options& options) {
  return ParseColumnObject(core::Find(options, "transform"), "transform");
}

std::string Entry(const std::string& option, const std::string& text) {
  return text + ", which " + option + " names";
}

core::Names Select(const core::ColumnPattern& pattern, const std::string& table,
                   const core::Names& columns) {
  if (pattern.table && pattern.table->Select({table}).empty()) return {};
  if (pattern.column.HasWildcard()) return pattern.column.Select(columns);
  const auto found = source::FindColumn(columns, pattern.column.Text());
  return found ? core::Names{columns[*found]} : core::Names();
}

void SetList(core::Options& options, const std::string& option, const core::Names& names) {
  if (names == core::List(options, option)) return;
  options.erase(option);
  if (!names.empty()) options[option] = core::FormatList(names);
}

}  // namespace

core::Names NamesOf(const Listing& tables) {
  core::Names names;
  for (const source::TableEntry& table : tables) names.push_back(table.name);
  return names;
}

core::Names SelectedTables(const catalog::TableRule& rule, const Listing& tables) {
  Listing without_views = tables;
  std::erase_if(without_views, [](const source::TableEntry& table) { return table.is_view; });
  std::set<std::string> selected;
  for (const core::NamePattern& pattern :
       core::ParsePatterns(rule.tables.empty() ? "*" : rule.tables, "tables")) {
    for (const std::string& name :
         pattern.Select(NamesOf(pattern.HasWildcard() ? without_views : tables)))
      selected.insert(name);
  }
  for (const std::string& name : ExceptedTables(rule, NamesOf(tables))) selected.erase(name);
  return {selected.begin(), selected.end()};
}

core::Names ExceptedTables(const catalog::TableRule& rule, const core::Names& tables) {
  core::Names excepted;
  for (const core::NamePattern& pattern : core::ParsePatterns(
           core::Find(rule.options, "except_tables").value_or(""), "except_tables")) {
    for (const std::string& name : pattern.Select(tables)) excepted.push_back(name);
  }
  return excepted;
}

catalog::TableRules RulesFor(const catalog::TableRules& rules, const core::QualifiedName& table) {
  catalog::TableRules found = rules;
  std::erase_if(found, [&](catalog::TableRule rule) {
    rule.options.clear();  // a later call can add a table that this one excepts
    return rule.source != table.schema || SelectedTables(rule, {{.name = table.name}}).empty();
  });
  return found;
}

core::Names NewTables(const catalog::TableRules& rules, const std::string& source,
                      const Listing& tables) {
  std::set<std::string> found;
  std::set<std::string> known = catalog::HandledTables(rules.front().group, source);
  for (const catalog::TableRule& rule : rules) {
    if (rule.source != source) continue;
    for (const std::string& name : SelectedTables(rule, tables)) found.insert(name);
    for (const std::string& name : ExceptedTables(rule, NamesOf(tables))) known.insert(name);
  }
  std::erase_if(found, [&](const std::string& name) { return known.contains(name); });
  if (found.empty()) return {};
  for (const catalog::Definition& job : catalog::JobsOfGroup(rules.front().group)) {
    std::erase_if(found, [&](const std::string& name) {
      return job.Option("source") == pg::DisplayName({source, name});
    });
  }
  return {found.begin(), found.end()};
}

PrivateColumns::PrivateColumns(const core::Options& rule_options, const std::string& table,
                               const core::Names& columns) {
  for (const std::string& text : ExceptedEntries(rule_options)) {
    for (const std::string& name : Select({text, "except_columns"}, table, columns)) {
      excepted.push_back(name);
      used.insert(Entry("except_columns", text));
    }
  }
  for (const auto& [text, sql] : TransformEntries(rule_options)) {
    const core::ColumnPattern pattern(text, "transform");
    for (const std::string& name : Select(pattern, table, columns)) {
      // An entry for this table wins over one for all, and leaving a column out over both.
      if (!core::Contains(excepted, name) && (pattern.table || !transforms.contains(name)))
        transforms[name] = sql;
      used.insert(Entry("transform", text));
    }
  }
}

PrivateColumns PrivateColumns::OfJob(const core::Options& job_options, const core::Names& columns) {
  PrivateColumns found;
  found.excepted = ColumnsNamedIn(job_options, "except_columns", columns);
  for (const auto& [typed, sql] : TransformEntries(job_options)) {
    if (const auto position = source::FindColumn(columns, typed))
      found.transforms[columns[*position]] = sql;
  }
  return found;
}

void PrivateColumns::AddTo(core::Options& job_options) const {
  core::Names listed = core::List(job_options, "columns");
  core::Names left_out = core::List(job_options, "except_columns");
  core::Options all = TransformEntries(job_options);
  for (const auto& [name, sql] : transforms) {
    std::erase_if(all, [&, &added = name](const auto& entry) {
      return core::FindName({added}, entry.first);
    });
    if (listed.empty() ? !core::FindName(left_out, name) : core::FindName(listed, name).has_value())
      all[name] = sql;
  }
  for (const std::string& name : excepted) {
    if (listed.empty() && !core::FindName(left_out, name)) left_out.push_back(name);
    std::erase_if(all, [&](const auto& entry) { return core::FindName({name}, entry.first); });
  }
  if (std::erase_if(listed, [&](const auto& name) { return core::FindName(excepted, name); }) > 0)
    job_options["columns"] = core::FormatList(listed);
  SetList(job_options, "except_columns", left_out);
  SetColumnObject(job_options, "transform", all);
}

void PrivateColumns::RemoveFrom(core::Options& job_options) const {
  core::Names left_out = core::List(job_options, "except_columns");
  std::erase_if(left_out, [&](const std::string& name) { return core::Contains(excepted, name); });
  SetList(job_options, "except_columns", left_out);
  core::Options all = TransformEntries(job_options);
  std::erase_if(
      all, [&](const auto& entry) { return core::Find(transforms, entry.first) == entry.second; });
  SetColumnObject(job_options, "transform", all);
}

std::set<std::string> PrivateEntries(const core::Options& rule_options) {
  std::set<std::string> entries;
  for (const std::string& text : ExceptedEntries(rule_options))
    entries.insert(Entry("except_columns", text));
  for (const auto& [text, sql] : TransformEntries(rule_options))
    entries.insert(Entry("transform", text));
  return entries;
}

}  // namespace tablesync::job
