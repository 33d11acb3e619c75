// Whether transaction ids or a log can show all changes of a Reader's rows.

#include "source/reader.h"

namespace tablesync::source {

Horizon Reader::ReadHorizon(const Positions& columns) {
  if (HasUserSql()) return {.obstacle = "a query or filter can change without a write"};
  if (!IsDirect()) return {.obstacle = "the source is not read directly"};
  if (std::string obstacle = UnsteadyColumn(columns); !obstacle.empty())
    return {.obstacle = std::move(obstacle)};
  return remote_->ReadHorizon(RemoteName());
}

std::string Reader::UnsteadyColumn(const Positions& columns) const {
  for (const std::size_t position : columns) {
    const Column& column = shape_.columns[position];
    if (column.names_objects)
      return "column " + core::Quoted(column.name) + " can change without a write";
  }
  return "";
}

bool Reader::FilterDependsOnlyOnRow() const {
  core::Names steady;
  for (const Column& column : shape_.columns) {
    if (!column.names_objects) steady.push_back(column.remote_name);
  }
  return !filter_ || core::DependsOnlyOnRow(UserSqlText(), steady, dialect(), quoting());
}

WatchedTable Reader::Watch(ChangeLog& log, const Positions& key, const Positions& columns) {
  if (!FilterDependsOnlyOnRow()) {
    return {
        .obstacle = "its filter may change without a write",
        .remedy =
            "Use only the table's own columns and literals in it, and no subquery or time of day."};
  }
  if (std::string obstacle = UnsteadyColumn(columns); !obstacle.empty())
    return {.obstacle = std::move(obstacle)};
  Columns key_columns;
  for (const std::size_t position : key) {
    if (!CanFindBy(position) || shape_.columns[position].gains_zone)
      return {.obstacle = "its rows cannot be looked up by column " +
                          core::Quoted(shape_.columns[position].name)};
    key_columns.push_back(shape_.columns[position]);
  }
  WatchedTable watched = log.Watch(*remote_, RemoteName(), key_columns);
  // Parts tell a rewrite from a new partition, which the storage does not.
  watched.digest += shape_.identity + " " + (watched.parts.empty() ? shape_.storage : "");
  const Horizon horizon = ReadHorizon(columns);
  watched.has_xids = horizon.obstacle.empty() && horizon.may_read_ids;
  return watched;
}

}  // namespace tablesync::source
