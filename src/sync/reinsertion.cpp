#include "sync/reinsertion.h"

#include "core/dialect.h"

namespace tablesync::sync {
namespace {

// Inserts the rows `t` of `from`, with `changed` values by column name.
std::string InsertAgain(const Target& target, const core::Options& changed,
                        const std::string& from) {
  core::Names names;
  core::Names values;
  for (const pg::Attribute& column : target.table.attributes) {
    if (column.generated) continue;
    names.push_back(column.name);
    values.push_back(
        core::Find(changed, column.name).value_or("t." + core::Identifier(column.name)));
  }
  return " INSERT INTO " + target.table.name.Sql() + " (" + core::IdentifierList(names) +
         ") OVERRIDING SYSTEM VALUE SELECT " + core::Join(values) + " FROM " + from;
}

core::Options StagedValues(const Target& target, const Positions& columns) {
  core::Options values;
  for (const std::size_t position : columns)
    values[target.columns[position].name] = Stored(position);
  return values;
}

}  // namespace

int64 MoveRows(const Target& target, const pg::RowStore& rows, const std::string& matches) {
  if (target.placing.empty()) return 0;
  core::Options changed = StagedValues(target, target.updated);
  if (target.ended_at) changed[*target.ended_at] = "NULL";
  return target
      .Execute("WITH _sync_old AS (DELETE FROM " + target.Sql() + " USING _sync_rows s WHERE " +
                   core::AllOf({matches, target.Differs(target.placing)}) + " RETURNING t.*)" +
                   InsertAgain(target, changed,
                               "_sync_old t JOIN _sync_rows s ON " + target.KeysMatch()),
               rows)
      .processed;
}

void RemoveByContent(const Target& target, const pg::RowStore& absent, const std::string& action) {
  const std::string content = RowText(StoredColumns(FirstPositions(target.columns.size())));
  const std::string distinct =
      "(SELECT DISTINCT ON (" + content + ") *, dense_rank() OVER (ORDER BY " + content +
      ") AS kind, count(*) OVER (PARTITION BY " + content + ") AS copies FROM _sync_rows s) s";
  core::Options changed;
  if (target.ended_at) changed[*target.ended_at] = "NULL";
  target.Execute(
      "WITH _sync_old AS (" + action + " " + distinct + " WHERE " + target.IsAbsentRow(absent) +
          " RETURNING t.*, s.kind AS _sync_kind, s.copies AS _sync_absent)" +
          InsertAgain(target, changed,
                      "(SELECT *, row_number() OVER (PARTITION BY _sync_kind) AS _sync_copy"
                      " FROM _sync_old) t WHERE _sync_copy > _sync_absent"),
      absent);
}

int64 FillByContent(const Target& target, const pg::RowStore& rows, const Positions& columns) {
  const Positions old = target.OtherThan(columns);
  return target
      .Execute("WITH _sync_old AS (DELETE FROM " + target.Sql() + " USING _sync_rows s WHERE " +
                   target.Same(old) + " RETURNING t.*)" +
                   InsertAgain(target, StagedValues(target, columns),
                               "(SELECT *, " + NumberedCopies(target.Columns(old)) +
                                   " FROM _sync_old t) t LEFT JOIN (SELECT *, " +
                                   NumberedCopies(StoredColumns(old)) +
                                   " FROM _sync_rows s) s USING (_sync_content, _sync_copy)"),
               rows)
      .processed;
}

}  // namespace tablesync::sync
