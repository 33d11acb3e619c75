#include "source/shape.h"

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

bool Shape::IsUnique(const core::Names& names) const {
  const auto is_covered = [&](const pg::UniqueKey& key) {
    return key.predicate.empty() &&
           std::all_of(key.columns.begin(), key.columns.end(),
                       [&](const auto& name) { return core::Contains(names, name); });
  };
  return keys_hold && std::any_of(keys.begin(), keys.end(), is_covered);
}

}  // namespace tablesync::source
