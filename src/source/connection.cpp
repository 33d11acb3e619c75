#include "source/connection.h"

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

void NameValue(core::Error& error, const Columns& columns, std::size_t column,
               std::size_t key_width, const pg::Row& row) {
  // Data errors and domain violations leave the server able to print a key before the rollback.
  if (!error.sqlstate.starts_with("22") && !error.sqlstate.starts_with("23")) return;
  std::string place = "column " + core::Quoted(columns[column].name);
  if (key_width > 0) {
    core::Names key = NamesOf(columns);
    key.resize(key_width);
    place += ", key " + pg::DescribeKey(key, TypesOf(columns), row);
  }
  error.message = place + ": " + error.message;
}

}  // namespace tablesync::source
