#include "job/column_options.h"

#include "catalog/access.h"

namespace tablesync::job {
namespace {

namespace sqlstate = core::sqlstate;

constexpr std::array kObjects{"rename", "transform"};

bool IsList(const core::Options& options, const core::JobOption& option) {
  if (option.holds != core::Holds::kColumns || !options.contains(option.name)) return false;
  const bool takes_keywords = option.name == "key" || option.name == "cursor";
  return !takes_keywords || core::ChoiceOf(options, option.name) == core::Choice::kNamed;
}

// `edit` gives a name's new one, or an empty one to take it out.
void EditNames(core::Options& options, const std::function<std::string(const std::string&)>& edit) {
  for (const core::JobOption& option : core::JobOptions()) {
    if (!IsList(options, option)) continue;
    const core::Names before = core::List(options, option.name);
    core::Names after;
    for (const std::string& name : before) {
      if (!edit(name).empty() && !core::Contains(after, edit(name))) after.push_back(edit(name));
    }
    // Without a name in it, any other list would stand for all columns.
    if (after.empty() && option.name == "except_columns") options.erase(option.name);
    if (after != before && !after.empty()) options[option.name] = core::FormatList(after);
  }
  for (const char* option : kObjects) {
    core::Options edited;
    for (const auto& [name, value] : ParseColumnObject(core::Find(options, option), option)) {
      // Of two that now have one name, the renamed column has replaced the other.
      if (!edit(name).empty() && (edit(name) != name || !edited.contains(name)))
        edited[edit(name)] = value;
    }
    SetColumnObject(options, option, edited);
  }
}

std::string Replaced(const ColumnRenames& renames, const std::string& sql, core::Dialect dialect) {
  core::Options replacements;
  for (const auto& [name, new_name] : renames.new_names)
    replacements[name] = core::Identifier(new_name, dialect);
  return core::ReplaceColumns(sql, renames.before, replacements, dialect, renames.quoting);
}

}  // namespace

core::Options ParseColumnObject(const std::optional<std::string>& json, const std::string& option) {
  if (!json || json == "{}") return {};
  const bool is_object_of_texts = json->starts_with("{") && catalog::Query(R"(
          SELECT FROM jsonb_each($1::jsonb)
          WHERE jsonb_typeof(value) <> 'string' OR value #>> '{}' !~ '\S')",
                                                                           {json})
                                                                    .processed == 0;
  if (is_object_of_texts) return pg::FromJson(*json);
  throw core::OptionError(sqlstate::kInvalidParameter,
                          option + " must be an object of texts that are not empty",
                          option == "rename" ? R"(Write it as '{"OrderID": "id"}'.)"
                                             : R"x(Write it as '{"email": "md5(email)"}'.)x");
}

void SetColumnObject(core::Options& options, const std::string& option,
                     const core::Options& object) {
  const pg::Type jsonb{JSONBOID};  // spells it as an argument would be
  options.erase(option);
  if (!object.empty()) options[option] = jsonb.ToText(jsonb.FromText(pg::ToJson(object)));
}

std::string ApplyNaming(core::Naming naming, const std::string& name) {
  if (naming == core::Naming::kKeep) return name;
  core::Names characters;
  for (std::size_t at = 0; at < name.size(); at += characters.back().size())
    characters.push_back(name.substr(at, pg_encoding_mblen(GetDatabaseEncoding(), &name[at])));
  return pg::Clip(core::ApplyNaming(naming, characters), NAMEDATALEN - 1);
}

core::Options TargetNames(const core::JobSpec& spec, const core::Names& source) {
  core::Options names;
  for (const std::string& name : source) names[name] = ApplyNaming(spec.naming, name);
  for (const auto& [typed, name] : ParseColumnObject(spec.rename, "rename")) {
    if (const auto found = source::FindColumn(source, typed))
      names[source[*found]] = core::Trim(name);
  }
  for (auto& [name, target_name] : names) target_name = core::AvoidSystemColumn(target_name);
  return names;
}

core::Names ColumnsNamedIn(const core::Options& options, const std::string& option,
                           const core::Names& source) {
  core::Names typed;
  if (IsList(options, core::JobOptionNamed(option))) typed = core::List(options, option);
  if (core::JobOptionNamed(option).type == core::OptionType::kJson) {
    for (const auto& [name, value] : ParseColumnObject(core::Find(options, option), option))
      typed.push_back(name);
  }
  core::Names names;
  for (const std::string& name : typed) {
    if (const auto found = source::FindColumn(source, name)) names.push_back(source[*found]);
  }
  return names;
}

void FollowRenames(const ColumnRenames& renames, core::Options& options) {
  core::Options transforms = ParseColumnObject(core::Find(options, "transform"), "transform");
  for (auto& [name, sql] : transforms) sql = FollowRenames(renames, sql);
  SetColumnObject(options, "transform", transforms);
  EditNames(options, [&](const std::string& name) {
    const auto found = source::FindColumn(renames.before, name);
    return found ? core::Find(renames.new_names, renames.before[*found]).value_or(name) : name;
  });
  if (options.contains("filter"))
    options["filter"] = Replaced(renames, options["filter"], renames.dialect);
}

std::string FollowRenames(const ColumnRenames& renames, const std::string& transform) {
  return Replaced(renames, transform, core::Dialect::kPostgres);
}

void ForgetColumns(const core::Names& names, core::Options& options) {
  if (names.empty()) return;
  const core::Options before = options;
  EditNames(options,
            [&](const std::string& name) { return source::FindColumn(names, name) ? "" : name; });
  for (const char* kept : {"key", "cursor"}) {
    if (before.contains(kept)) options[kept] = before.at(kept);
  }
}

}  // namespace tablesync::job
