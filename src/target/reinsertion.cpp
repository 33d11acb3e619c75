#include "target/reinsertion.h"

#include "pg/partitions.h"
#include "target/foreign_keys.h"
#include "target/row_security.h"

namespace tablesync::target {
namespace {

// A select list of the row `t`, with the `changed` values.
std::string WholeRow(const Target& target, const core::Options& changed) {
  core::Names values;
  for (const pg::Attribute& column : target.table.attributes) {
    if (column.generated) continue;
    const std::string name = core::Identifier(column.name);
    values.push_back(core::Find(changed, column.name).value_or("t." + name) + " AS " + name);
  }
  return core::Join(values);
}

std::string InsertAgain(const Target& target, const core::Options& changed,
                        const std::string& from) {
  core::Names names;
  for (const pg::Attribute& column : target.table.attributes) {
    if (!column.generated) names.push_back(column.name);
  }
  return " INSERT INTO " + target.table.name.Sql() + " (" + core::IdentifierList(names) +
         ") OVERRIDING SYSTEM VALUE SELECT " + WholeRow(target, changed) + " FROM " + from;
}

// The condition that `values` take the row `t` elsewhere. Empty if an UPDATE can do all there is.
std::string Leaves(const Target& target, const core::Options& values) {
  if (target.distribution) {
    const std::string& column = target.distribution->column;
    if (!values.contains(column)) return "";
    return "pg_catalog.record_image_ne(ROW(t." + core::Identifier(column) + "), ROW(" +
           values.at(column) + "))";
  }
  const std::vector<pg::Partition> partitions = pg::PartitionsIfAnyForeign(target.table);
  if (partitions.empty()) return "";
  const core::Names key = pg::PartitionKey(target.table);
  if (std::none_of(key.begin(), key.end(), [&](const auto& name) { return values.contains(name); }))
    return "";
  std::string stays = "CASE t.tableoid";
  for (const pg::Partition& partition : partitions) {
    stays += " WHEN " + std::to_string(partition.oid) + " THEN " + partition.bounds;
  }
  return "NOT (SELECT " + stays + " END FROM (SELECT " + WholeRow(target, values) + ") _sync_new)";
}

}  // namespace

core::Options StagedValues(const Target& target, const Positions& columns) {
  core::Options values;
  for (const std::size_t position : columns)
    values[target.columns[position].name] = Staged(position);
  return values;
}

int64 MoveRows(const Target& target, const Update& update, const pg::RowStore& rows) {
  const std::string leaves = Leaves(target, update.values);
  if (leaves.empty()) return 0;
  const std::string moves = core::AllOf({update.condition, leaves});
  RefuseCascadeOfReinsertion(target, moves, rows);
  return target.Insert(InsertAgain(target, {}, "_sync_old t"), rows, pg::Joins::kAnyLinear,
                       "WITH _sync_old AS (" + DeleteFrom(target) + " USING _sync_rows s WHERE " +
                           moves + " RETURNING " + WholeRow(target, update.values) + ")");
}

void RemoveByContent(const Target& target, const pg::RowStore& absent, const std::string& action) {
  const std::string content = RowText(StagedColumns(FirstPositions(target.columns.size())));
  const std::string distinct =
      "(SELECT DISTINCT ON (" + content + ") *, dense_rank() OVER (ORDER BY " + content +
      ") AS kind, count(*) OVER (PARTITION BY " + content + ") AS copies FROM _sync_rows s) s";
  core::Options changed;
  if (target.ended_at) {
    changed[*target.ended_at] = "NULL";
  } else {
    RefuseCascadeOfReinsertion(target, target.IsAbsentRow(absent), absent);
  }
  target.Execute(
      "WITH _sync_old AS (" + action + " " + distinct + " WHERE " + target.IsAbsentRow(absent) +
          " RETURNING t.*, s.kind AS _sync_kind, s.copies AS _sync_absent)" +
          InsertAgain(target, changed,
                      "(SELECT *, row_number() OVER (PARTITION BY _sync_kind) AS _sync_copy"
                      " FROM _sync_old) t WHERE _sync_copy > _sync_absent"),
      absent);
}

int64 FillByContent(const Target& target, const pg::RowStore& rows, const Positions& columns,
                    const core::Options& values) {
  const Positions old = target.OtherThan(columns);
  RefuseCascadeOfReinsertion(target, target.Same(old), rows);
  return target.Insert(InsertAgain(target, values,
                                   "(SELECT *, " + NumberedCopies(target.Columns(old)) +
                                       " FROM _sync_old t) t LEFT JOIN (SELECT *, " +
                                       NumberedCopies(StagedColumns(old)) +
                                       " FROM _sync_rows s) s USING (_sync_content, _sync_copy)"),
                       rows, pg::Joins::kAnyLinear,
                       "WITH _sync_old AS (" + DeleteFrom(target) + " USING _sync_rows s WHERE " +
                           target.Same(old) + " RETURNING t.*)");
}

}  // namespace tablesync::target
