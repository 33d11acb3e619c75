#include "sync/diff.h"

#include "catalog/managed.h"
#include "pg/session.h"
#include "sync/differences.h"
#include "sync/window.h"

namespace tablesync::sync {
namespace {

using Emit = std::function<void(const pg::Row&)>;

// `rows` start with the key, or without one with all columns. Those that are `different` go on with
// the names of the columns that differ.
void EmitAll(const pg::RowStore& rows, const core::Names& key, const std::string& difference,
             const Emit& emit) {
  core::Names members;
  for (const std::string& name : key) {
    members.push_back(Stored(members.size()) + " AS " + core::Identifier(name));
  }
  const pg::Stream listed = pg::Select(
      "SELECT (SELECT to_jsonb(_sync_key.*) FROM (SELECT " + core::Join(members) +
          ") _sync_key), " + core::Literal(difference) + "::text, " +
          (difference == "different" ? Stored(key.size()) : "NULL::text[]") + " FROM _sync_rows s",
      {{"_sync_rows", &rows}});
  while (const pg::Row* row = listed->Next()) emit(*row);
}

void ListAllAsMissing(const Plan& plan, const Emit& emit) {
  const Positions& named = plan.key.empty() ? plan.chosen : plan.key;
  pg::Types types;
  for (const std::size_t position : named) types.push_back(plan.column(position).type);
  pg::RowStore rows(types);
  source::ReadStats stats;
  const core::JobSpec& spec = plan.spec;
  source::Request request{named};
  if (spec.start_value && !spec.StartsAtTarget() && !spec.uses_increment) {
    request.condition = plan.reader.Beyond(
        {*plan.cursor}, {*spec.start_value},
        spec.Descending() ? core::Side::kBelow : core::Side::kAbove, spec.IncludesWatermark());
  }
  rows.AddAll(*plan.reader.Read(request, stats));
  EmitAll(rows, plan.Names(named), "missing", emit);
}

void WarnOfMissingColumns(const Plan& plan, const Target& target) {
  if (plan.spec.on_schema_change == core::OnSchemaChange::kIgnore) return;
  const core::Names chosen = plan.Names(plan.chosen);
  for (const std::string& name : chosen) {
    if (MatchColumn(target.table, name, chosen) != nullptr) continue;
    pg::Warn("the target has no column " + core::Quoted(name) + " yet, so it is not compared");
  }
}

void ListFound(const Target& target, const Differences& found, const Positions& compared,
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
  const std::string select = "SELECT " + core::Join(StoredColumns(key));
  const std::string from_both = " FROM " + target.Sql() + ", _sync_rows s WHERE ";
  const std::string matches = core::AllOf({target.KeysMatch(), target.IsOpen()});

  list("missing",
       select + ", NULL::text[] FROM _sync_rows s" +
           core::Where(has_key ? target.Lacks(matches) : ""),
       *found.staged);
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
       *found.staged);
}

void ListAgainstTarget(const Plan& plan, const Emit& emit) {
  const Target target(plan);
  WarnOfMissingColumns(plan, target);
  // Columns that update_columns leaves alone are meant to differ.
  const Positions compared = plan.spec.update_columns.empty()
                                 ? FirstPositions(target.columns.size())
                                 : WrittenColumns(target);
  catalog::Position from_start;
  from_start.starts_over = true;
  const Window window(plan, target, from_start, {});
  source::ReadStats stats;
  Comparing how;
  how.intake.condition = window.condition();
  how.compared = compared;
  how.finds_absent = true;
  Differences found = FindDifferences(plan, target, how, stats);
  // A row before start_value is not read, but it is no extra one while the source has it.
  if (!window.condition().empty()) found.absent = CompareKeys(plan, target, stats).absent;

  ListFound(target, found, compared, emit);
}

}  // namespace

void ListDifferences(const Job& job, const Emit& emit) {
  std::vector<pg::Value> instances{std::nullopt};
  if (job.HasInstances()) {
    const core::Names stored = catalog::StoredInstances(job.group->name);
    instances.assign(stored.begin(), stored.end());
  }
  const pg::RoleSwitch owner(OwnerOf(job.definition));
  const pg::Settings settings(PinnedSettings(job.definition));
  source::Sources sources(catalog::NotesOfServer);
  for (const pg::Value& instance : instances) {
    source::Reader reader(core::JobSpec(job.definition.effective), sources, instance);
    const Plan plan(job.definition.effective, reader, {job.HasInstances(), instance, false});
    if (OidIsValid(pg::FindRelation(plan.target))) {
      ListAgainstTarget(plan, emit);
    } else {
      ListAllAsMissing(plan, emit);
    }
  }
  sources.CheckSnapshots();
}

}  // namespace tablesync::sync
