#include "source/shape.h"

#include "core/naming.h"

namespace tablesync::source {

core::Names NamesOf(const Columns& columns) {
  core::Names names;
  for (const Column& column : columns) names.push_back(column.name);
  return names;
}

pg::Types TypesOf(const Columns& columns) {
  pg::Types types;
  for (const Column& column : columns) types.push_back(column.type);
  return types;
}

bool Shape::IsUnique(core::Names names) const {
  for (const Column& column : columns) {
    if (column.sqlserver_type.has_seventh_digit) std::erase(names, column.name);
  }
  return keys_hold && HasKeyWithin(names);
}

bool Shape::HasKeyWithin(const core::Names& names) const {
  const auto is_covered = [&](const pg::UniqueKey& key) {
    return key.predicate.empty() &&
           std::all_of(key.columns.begin(), key.columns.end(),
                       [&](const auto& name) { return core::Contains(names, name); });
  };
  return std::any_of(keys.begin(), keys.end(), is_covered);
}

std::optional<std::size_t> FindColumn(const core::Names& names, const std::string& typed) {
  const auto found = core::FindName(names, typed);
  return found ? found : core::FindName(names, core::AvoidSystemColumn(core::Trim(typed)));
}

core::SeenTable Shape::Seen() const {
  core::SeenTable seen{.identity = identity, .storage = storage};
  for (const Column& column : columns) {
    seen.columns.push_back({.name = column.name,
                            .number = column.number,
                            .type = column.declared.QualifiedSql(),
                            .revision = column.revision});
  }
  return seen;
}

}  // namespace tablesync::source
