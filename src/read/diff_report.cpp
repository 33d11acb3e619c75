#include "read/diff_report.h"

#include "catalog/managed.h"
#include "pg/session.h"
#include "read/by_comparison.h"
#include "read/window.h"

namespace tablesync::read {
namespace {

using target::FirstPositions;
using target::Staged;
using target::StagedColumns;
using Emit = std::function<void(const pg::Row&)>;

// `rows` start with the key, or without one with all columns. Those that are `different` go on with
// the names of the columns that differ.
void EmitAll(const pg::RowStore& rows, const core::Names& key, const std::string& difference,
             const Emit& emit) {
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

void ListAllAsMissing(const Plan& plan, source::Reader& reader, const Emit& emit) {
  const Positions& named = plan.key.empty() ? plan.chosen : plan.key;
  pg::Types types;
  for (const std::size_t position : named) types.push_back(plan.column(position).type);
  pg::RowStore rows(types);
  source::ReadStats stats;
  const core::JobSpec& spec = plan.spec;
  source::Request request{.columns = named};
  if (spec.start_value && !spec.StartsAtTarget() && !spec.uses_increment) {
    request.condition = reader.Beyond({*plan.cursor}, {*spec.start_value},
                                      spec.Descending() ? core::Side::kBelow : core::Side::kAbove,
                                      spec.IncludesWatermark());
  }
  rows.AddAll(*reader.Read(request, stats));
  EmitAll(rows, plan.Names(named), "missing", emit);
}

void WarnOfMissingColumns(const Plan& plan, const Target& target) {
  if (plan.spec.on_schema_change == core::OnSchemaChange::kIgnore) return;
  for (const job::MappedColumn& column : plan.map.columns()) {
    if (!column.source || plan.map.Match(column, target.table) != nullptr) continue;
    pg::Warn("the target has no column " + core::Quoted(column.name) +
             " yet, so it is not compared");
  }
}

void ListFound(const Target& target, const ChangeSet& found, const Positions& compared,
               const Emit& emit) {
  const bool has_key = target.match_width > 0;
  const Positions key = FirstPositions(has_key ? target.match_width : target.columns.size());
  core::Names names;
  for (const std::size_t position : key) names.push_back(target.columns[position].name);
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

void ListAgainstTarget(const Plan& plan, source::Reader& reader, const Emit& emit) {
  const Target target(plan);
  WarnOfMissingColumns(plan, target);
  // Columns that update_columns leaves alone are meant to differ.
  const Positions compared = plan.spec.update_columns.empty()
                                 ? FirstPositions(target.columns.size())
                                 : target.WrittenColumns();
  source::ReadStats stats;
  const Context context{.plan = plan, .reader = reader, .target = target, .stats = stats};
  const Window window(context, catalog::Checkpoint{.starts_over = true}, WindowRequest());
  ChangeSet found = ReadByComparison(context, {.source_rows = {.condition = window.condition()},
                                               .compared = compared,
                                               .finds_absent = true});
  // A row before start_value is not read, but it is no extra one while the source has it.
  if (!window.condition().empty()) found.absent = CompareKeys(context).absent;
  ListFound(target, found, compared, emit);
}

}  // namespace

void ListDifferences(const job::Job& job, const Emit& emit) {
  std::vector<pg::Value> instances{std::nullopt};
  if (job.HasInstances()) {
    const core::Names stored = catalog::StoredInstances(job.group->name);
    instances.assign(stored.begin(), stored.end());
  }
  const pg::RoleSwitch owner(job::OwnerOf(job.definition));
  const pg::Settings settings(job::FixedSettings(job.definition));
  source::Sources sources(catalog::NotesOfServer);
  for (const pg::Value& instance : instances) {
    source::Reader reader(job.definition.effective, sources, instance);
    reader.Describe();
    const Plan plan = job::MakePlan(job.definition.effective, reader.shape(), instance);
    if (OidIsValid(pg::FindRelation(plan.target))) {
      ListAgainstTarget(plan, reader, emit);
    } else {
      ListAllAsMissing(plan, reader, emit);
    }
  }
  sources.CheckSnapshots();
}

}  // namespace tablesync::read
