#include "read/diff_report.h"

#include "read/by_comparison.h"
#include "read/window.h"

namespace tablesync::read {
namespace {

using target::FirstPositions;
using target::Staged;
using target::StagedColumns;

// `rows` start with the key, or without one with all columns. Those that are `different` go on with
// the names of the columns that differ.
void EmitAll(const pg::RowStore& rows, const core::Names& key, const std::string& difference,
             const EmitDifference& emit) {
  core::Names members;
  for (const std::string& name : key) {
    members.push_back(Staged(members.size()) + " AS " + core::Identifier(name));
  }
  const pg::Stream listed = pg::Select(
      "SELECT (SELECT to_jsonb(_sync_key.*) FROM (SELECT " + core::Join(members) +
          ") _sync_key), " + core::Literal(difference) + "::text, " +
          (difference == "different" ? Staged(key.size()) : "NULL::text[]") + " FROM _sync_rows s",
      {{"_sync_rows", &rows}});
  while (const pg::Row* row = listed->Next()) emit(*row);
}

// The names of the key and the constants, or without a key those of all columns.
core::Names RowNames(const Target& target) {
  core::Names names;
  for (const target::LayoutColumn& column : target.columns) names.push_back(column.name);
  if (target.match_width > 0) names.resize(target.match_width);
  return names;
}

void ListFound(const Target& target, const ChangeSet& found, const Positions& compared,
               const EmitDifference& emit) {
  const bool has_key = target.match_width > 0;
  const core::Names names = RowNames(target);
  const Positions key = FirstPositions(names.size());
  const auto list = [&](const char* difference, const std::string& sql, const pg::RowStore& rows) {
    pg::Types types = target.Types();
    types.resize(key.size());
    types.push_back({TEXTARRAYOID});
    pg::RowStore selected(types);
    target.ForEach(sql, rows, [&](const pg::Row& row) { selected.Add(row); });
    EmitAll(selected, names, difference, emit);
  };
  const std::string select = "SELECT " + core::Join(StagedColumns(key));
  const std::string from_both = " FROM " + target.Sql() + ", _sync_rows s WHERE ";
  const std::string matches = core::AllOf({target.KeysMatch(), target.IsOpen()});

  list("missing",
       select + ", NULL::text[] FROM _sync_rows s" +
           core::Where(has_key ? target.Lacks(matches) : ""),
       *found.rows);
  if (has_key || target.FindsRowsByContent()) {
    EmitAll(*found.absent, names, "extra", emit);
  } else {
    list("extra",
         "SELECT " + core::Join(target.Columns(key)) + ", NULL::text[]" + from_both +
             target.IsAbsentRow(*found.absent),
         *found.absent);
  }
  if (!has_key) return;
  core::Names differing;
  for (const std::size_t position : compared) {
    differing.push_back("CASE WHEN " + target.Differs({position}) + " THEN " +
                        core::Literal(target.columns[position].name) + " END");
  }
  list("different",
       select + ", array_remove(ARRAY[" + core::Join(differing) + "], NULL)" + from_both +
           core::AllOf({matches, target.Differs(compared)}),
       *found.rows);
}

}  // namespace

void ListDifferences(const Plan& plan, const target::Past& past, source::Reader& reader,
                     const EmitDifference& emit) {
  const bool exists = OidIsValid(pg::FindRelation(plan.target));
  const Target target = exists ? target::TargetAsIfPrepared(plan, past) : Target::AsIfCreated(plan);
  source::ReadStats stats;
  const Context context{.plan = plan, .reader = reader, .target = target, .stats = stats};
  const Window window(context, catalog::Checkpoint{.starts_over = true}, WindowRequest());
  RowRequest request{.condition = window.condition()};
  if (!exists) {
    if (target.match_width > 0) request.only.emplace();
    SourceRows rows(context, request);
    EmitAll(*Stage(target, rows), RowNames(target), "missing", emit);
    return;
  }
  // Columns that update_columns leaves alone are meant to differ.
  const Positions compared =
      plan.update_columns.empty() ? FirstPositions(target.columns.size()) : target.WrittenColumns();
  ChangeSet found = ReadByComparison(
      context, {.source_rows = request, .compared = compared, .finds_absent = true});
  // A row before start_value is not read, but it is no extra one while the source has it.
  if (!window.condition().empty()) found.absent = CompareKeys(context).absent;
  ListFound(target, found, compared, emit);
}

}  // namespace tablesync::read
