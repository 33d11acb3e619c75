#include "job/column_map.h"

namespace tablesync::job {

using core::Error;
namespace sqlstate = core::sqlstate;

pg::Type MappedColumn::CreatedType() const {
  if (type.typmod >= 0 && type.oid == VARCHAROID) return {TEXTOID};
  return type.typmod >= 0 && type.oid == VARCHARARRAYOID ? pg::Type{TEXTARRAYOID} : type;
}

ColumnMap::ColumnMap(const source::Columns& source, const source::Positions& chosen,
                     const source::Positions& key, const std::vector<Constant>& constants,
                     const core::JobSpec& spec, const Shaping& shaping)
    : key_(key) {
  for (const std::size_t position : chosen) {
    const bool in_key = std::find(key.begin(), key.end(), position) != key.end();
    const std::string& name = shaping.names.at(source[position].name);
    if (const auto twin = std::find(names_.begin(), names_.end(), name); twin != names_.end()) {
      throw core::OptionError(
          sqlstate::kDuplicateColumn,
          "the source's columns " + core::Quoted(source[chosen[twin - names_.begin()]].name) +
              " and " + core::Quoted(source[position].name) + " would both be named " +
              core::Quoted(name),
          "Leave one out with except_columns, or give it another name with the job option rename.");
    }
    pg::CheckNameLength(name, "column name");
    names_.push_back(name);
    MappedColumn& column =
        columns_.emplace_back(MappedColumn{.name = name,
                                           .type = source[position].declared,
                                           .role = in_key ? Role::kKey : Role::kValue,
                                           .source = position,
                                           .incoming_type = source[position].type,
                                           .incoming_fields = source[position].fields});
    if (!shaping.transforms.contains(position)) continue;
    column.transform = shaping.transforms.at(position);
    column.type = column.incoming_type = column.transform->type;
    column.incoming_fields.clear();
  }
  for (const Constant& constant : constants) {
    Add({.name = constant.name,
         .type = constant.type,
         .role = Role::kConstant,
         .constant = constant.text});
  }
  const auto add_time = [&](const std::string& name, Role role, RowEvent event) {
    Add({.name = name, .type = {TIMESTAMPTZOID}, .role = role, .timed_on = {event}});
  };
  if (spec.policy.KeepsVersions()) {
    add_time(spec.period_columns[0], Role::kRunTime, RowEvent::kInsert);
    add_time(spec.period_columns[1], Role::kEndTime, RowEvent::kEnd);
  } else if (spec.policy.on_absent == core::OnAbsent::kMark) {
    add_time(core::kDeletedAtColumn, Role::kEndTime, RowEvent::kEnd);
  }
  if (!spec.synced_at.empty()) {
    Add({.name = spec.synced_at,
         .type = {TIMESTAMPTZOID},
         .role = Role::kRunTime,
         .timed_on = {RowEvent::kInsert, RowEvent::kUpdate, RowEvent::kEnd}});
  }
  if (columns_.size() > MaxHeapAttributeNumber) {
    throw Error(sqlstate::kTooManyColumns,
                "the target would have " + std::to_string(columns_.size()) + " columns",
                "A table can have " + std::to_string(MaxHeapAttributeNumber) + ": leave some out.");
  }
  const bool may_have_old_marks =
      WithRole(Role::kEndTime).empty() &&
      !core::FindName(source::NamesOf(source), core::kDeletedAtColumn) &&
      !core::FindName(names_, core::kDeletedAtColumn);
  if (may_have_old_marks)
    Add({.name = core::kDeletedAtColumn, .type = {TIMESTAMPTZOID}, .role = Role::kOldMark});
}

void ColumnMap::Add(MappedColumn column) {
  pg::CheckNameLength(column.name, "column name");
  if (core::FindName(names_, column.name) || core::AvoidSystemColumn(column.name) != column.name) {
    throw core::OptionError(
        sqlstate::kDuplicateColumn,
        "the job adds a column " + core::Quoted(column.name) + ", and already has one of that name",
        "Choose another name, or leave the source's column out with except_columns.");
  }
  names_.push_back(column.name);
  columns_.push_back(std::move(column));
}

std::vector<const MappedColumn*> ColumnMap::WithRole(Role role) const {
  std::vector<const MappedColumn*> found;
  for (const MappedColumn& column : columns_) {
    if (column.role == role) found.push_back(&column);
  }
  if (role != Role::kKey) return found;
  std::sort(found.begin(), found.end(), [this](const auto* left, const auto* right) {
    return std::find(key_.begin(), key_.end(), left->source) <
           std::find(key_.begin(), key_.end(), right->source);
  });
  return found;
}

const pg::Attribute* ColumnMap::Match(const MappedColumn& column, const pg::Table& table) const {
  core::Names candidates = table.ColumnNames();
  if (!core::Contains(candidates, column.name)) {
    // If we have both "Name" and "name", a table's "name" is not there for the other one too.
    for (std::string& candidate : candidates) {
      if (core::Contains(names_, candidate)) candidate.clear();
    }
  }
  const auto found = core::FindName(candidates, column.name);
  return found ? &table.attributes[*found] : nullptr;
}

const MappedColumn* ColumnMap::ForTargetName(const std::string& name) const {
  const auto found = core::FindName(names_, name);
  return found ? &columns_[*found] : nullptr;
}

const pg::Attribute* FindColumn(const pg::Table& table, const std::string& name) {
  const auto found = core::FindName(table.ColumnNames(), name);
  return found ? &table.attributes[*found] : nullptr;
}

}  // namespace tablesync::job
