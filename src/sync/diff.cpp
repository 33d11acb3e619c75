#include "sync/diff.h"

#include "catalog/managed.h"
#include "pg/session.h"
#include "sync/differences.h"
#include "sync/window.h"

namespace tablesync::sync {
namespace {

using Emit = std::function<void(const pg::Row&)>;

void EmitAll(const std::string& sql, const pg::RowStore& rows, const Emit& emit) {
  const pg::Stream found = pg::Select(sql, {{"_sync_rows", &rows}});
  while (const pg::Row* row = found->Next()) emit(*row);
}

// A row without a key is named by all its columns.
std::string KeyJson(const core::Names& names, const core::Names& values) {
  core::Names members;
  for (std::size_t i = 0; i < names.size(); ++i) {
    members.push_back(values[i] + " AS " + core::Identifier(names[i]));
  }
  return "(SELECT to_jsonb(_sync_key.*) FROM (SELECT " + core::Join(members) + ") _sync_key)";
}

core::Names StoredColumns(std::size_t count) {
  core::Names values;
  for (std::size_t i = 0; i < count; ++i) values.push_back(Stored(i));
  return values;
}

void ListAllAsMissing(const Plan& plan, const Emit& emit) {
  const Positions& named = plan.key.empty() ? plan.chosen : plan.key;
  pg::Types types;
  for (const std::size_t position : named) types.push_back(plan.column(position).type);
  pg::RowStore rows(types);
  source::Tally tally;
  const core::JobSpec& spec = plan.spec;
  source::Request request{named};
  if (spec.start_value && !spec.StartsAtTarget() && !plan.UsesIncrement()) {
    request.condition = plan.reader.Beyond(
        {*plan.cursor}, {*spec.start_value},
        spec.Descending() ? core::Side::kBelow : core::Side::kAbove, spec.IncludesWatermark());
  }
  rows.AddAll(*plan.reader.Read(request, tally));
  EmitAll("SELECT " + KeyJson(plan.Names(named), StoredColumns(named.size())) +
              ", 'missing'::text, NULL::text[] FROM _sync_rows s",
          rows, emit);
}

void WarnOfMissingColumns(const Plan& plan, const Target& target) {
  if (plan.spec.on_schema_change == core::OnSchemaChange::kIgnore) return;
  const core::Names chosen = plan.Names(plan.chosen);
  for (const std::string& name : chosen) {
    if (MatchColumn(target.table, name, chosen) != nullptr) continue;
    pg::Warn("the target has no column " + core::Quoted(name) + " yet, so it is not compared");
  }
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
  source::Tally tally;
  Comparing how;
  how.intake.condition = window.condition();
  how.compared = compared;
  how.finds_absent = true;
  Differences found = FindDifferences(plan, target, how, tally);
  // A row before start_value is not read, but it is no extra one while the source has it.
  if (!window.condition().empty()) found.absent = CompareKeys(plan, target, tally).absent;

  core::Names names;
  core::Names in_target;
  for (std::size_t i = 0; i < (plan.key.empty() ? target.columns.size() : target.match_width);
       ++i) {
    names.push_back(target.columns[i].name);
    in_target.push_back(target.Column(i));
  }
  const std::string staged_key = "SELECT " + KeyJson(names, StoredColumns(names.size()));
  const std::string matches = core::AllOf({target.KeysMatch(), target.IsOpen()});
  EmitAll(staged_key + ", 'missing'::text, NULL::text[] FROM _sync_rows s" +
              (plan.key.empty()
                   ? ""
                   : " WHERE NOT EXISTS (SELECT FROM " + target.Sql() + " WHERE " + matches + ")"),
          *found.staged, emit);
  EmitAll("SELECT " + KeyJson(names, in_target) + ", 'extra'::text, NULL::text[] FROM " +
              target.Sql() + ", _sync_rows s WHERE " + IsAbsentRow(target, *found.absent),
          *found.absent, emit);
  if (plan.key.empty()) return;
  core::Names differing;
  for (const std::size_t position : compared) {
    differing.push_back("CASE WHEN " + target.Differs({position}) + " THEN " +
                        core::Literal(target.columns[position].name) + " END");
  }
  EmitAll(staged_key + ", 'different'::text, array_remove(ARRAY[" + core::Join(differing) +
              "], NULL) FROM " + target.Sql() + ", _sync_rows s WHERE " +
              core::AllOf({matches, target.Differs(compared)}),
          *found.staged, emit);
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
    const Plan plan(job.definition.effective, sources, {job.HasInstances(), instance, false});
    if (OidIsValid(pg::FindRelation(plan.target))) {
      ListAgainstTarget(plan, emit);
    } else {
      ListAllAsMissing(plan, emit);
    }
  }
}

}  // namespace tablesync::sync
