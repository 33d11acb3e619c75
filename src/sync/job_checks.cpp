#include "sync/job_checks.h"

#include "sync/far_tables.h"
#include "sync/scope.h"
#include "sync/scope_key.h"

namespace tablesync::sync {
namespace {

using catalog::Definition;
using core::Choice;
using core::Error;
using core::Mode;
using core::Options;
using core::Quoted;
namespace sqlstate = core::sqlstate;

void FillDetected(const Plan& plan, Definition& job) {
  Options& options = job.effective;
  plan.spec.Spell(options);
  options["key"] = plan.key.empty() ? "none" : core::FormatList(plan.Names(plan.key));
  options["cursor"] = plan.cursor ? core::FormatList(plan.Names({*plan.cursor})) : "none";
  if (!plan.cursor) return;
  if (plan.spec.uses_increment) options["uses_increment"] = "true";
  options.erase("lookback");
  if (const pg::Value lookback = EffectiveLookback(plan)) options["lookback"] = *lookback;
  if (plan.spec.StartsAtTarget() ||
      (!plan.spec.start_value && plan.spec.mode == Mode::kAppend && JobsSharingRows(job).empty())) {
    options["start_value"] = "target";
  } else if (plan.spec.start_value) {
    options["start_value"] =
        CursorValue(plan.column(*plan.cursor).type, *plan.spec.start_value, "start_value");
  }
}

[[noreturn]] void RefuseSharedHistory(const std::string& both) {
  throw Error(sqlstate::kInvalidParameter, both + " cannot share a history table",
              "Only history jobs with different constants can.");
}

bool AgreeIn(const Definition& left, const Definition& right,
             std::initializer_list<const char*> options) {
  return std::all_of(options.begin(), options.end(),
                     [&](const char* name) { return left.Option(name) == right.Option(name); });
}

bool ReadSameRows(const Definition& left, const Definition& right) {
  return AgreeIn(left, right, {"source", "query", "server", "filter"});
}

// Two sources that fill the same rows overwrite each other where their keys meet.
void CheckSharing(const Job& job, const Plan& plan, const std::optional<Definition>& previous) {
  const Definition& ours = job.definition;
  const bool shared_before = previous && ReadSameRows(*previous, ours) &&
                             AgreeIn(*previous, ours, {"target", "constants"});
  for (const Definition& other : JobsSharingRows(ours)) {
    const std::string both = ours.Label() + " and " + other.Label();
    if (plan.spec.mode == Mode::kHistory) RefuseSharedHistory(both);
    if (ReadSameRows(ours, other)) continue;
    if (!shared_before && !job.table.contains("delete_mode")) {
      throw Error(
          sqlstate::kInvalidParameter,
          both + " would fill the same rows of " + job.target() + " from different sources",
          R"(Give each job its own constants, as in constants => '{"tenant": "a"}', or its own target. To let them share rows, first call sync_set_table()" +
              core::Literal(job.target()) + ", delete_mode => 'off').");
    }
    if (std::max({plan.spec.ImpliedDeleteMode(), core::JobSpec(other.effective).ImpliedDeleteMode(),
                  core::ParseDeleteMode(job.table)}) != core::DeleteMode::kOff) {
      pg::Warn(
          both + " share " + job.target() + ", and one that runs alone may remove the other's rows",
          "Give them different constants, or always run them together in a group.");
    }
  }
}

void CheckNeighbours(const Job& job, const Plan& plan) {
  const auto constant_names = [](const Job& of) {
    core::Names names;
    for (const Constant& constant : ParseConstants(of.definition.Option("constants"))) {
      names.push_back(constant.name);
    }
    if (of.HasInstances()) names.emplace_back(core::kInstanceColumn);
    return core::FormatList(names);
  };
  for (const Definition& other : catalog::JobsOfTarget(job.target())) {
    if (other.name == job.name()) continue;
    const std::string both = job.definition.Label() + " and " + other.Label();
    if (constant_names(JobsOf(other).front()) != constant_names(job)) {
      throw Error(sqlstate::kInvalidParameter,
                  both + " share a target, but not its constant columns",
                  "All jobs of a target name the same columns in constants.");
    }
    if ((plan.spec.mode == Mode::kHistory) != (other.Option("mode") == "history"))
      RefuseSharedHistory(both);
  }
}

void ProtectHistory(const Definition& before, const Plan& plan) {
  const Oid table = pg::FindRelation(plan.target);
  if (before.Option("mode") != "history" || before.Option("target") != plan.spec.target ||
      !OidIsValid(table))
    return;
  const core::Names present = pg::DescribeTable(table, NoLock).ColumnNames();
  const core::Names& period = plan.spec.period_columns;
  if (plan.spec.mode == Mode::kHistory && core::FindName(present, period[0]) &&
      core::FindName(present, period[1]))
    return;
  throw Error(sqlstate::kWrongState, "this change would spoil the history in " + plan.spec.target,
              plan.spec.mode == Mode::kHistory
                  ? "Rename the period's columns in the table first."
                  : "Give the job another target, or drop the table first.");
}

void Advise(const Definition& job, const Plan& plan, bool has_new_cursor) {
  if (plan.spec.cursor_choice == Choice::kAuto && has_new_cursor) {
    pg::Notice(job.Label() +
               (plan.cursor
                    ? " uses column " + Quoted(plan.column(*plan.cursor).name) + " as its cursor"
                    : " found no column to use as a cursor, and compares all rows"));
  }
  if (plan.cursor && !plan.CursorIsArithmetic()) {
    pg::Warn(
        job.Label() + ": a cursor of type " + plan.column(*plan.cursor).type.Sql() +
            " has no lookback",
        "A row that commits late, or sorts before the watermark, is missed. Prefer a number or "
        "a timestamp.");
  }
  if (plan.reader.ReadsThrough("mysql_fdw")) {
    pg::Warn(
        job.Label() +
            " reads through mysql_fdw, which can cut values and take a broken read for a whole one",
        "Name the foreign table itself as source, or send the query to the server.");
  }
  if (plan.reader.ReadsThrough("ogr_fdw")) {
    pg::Warn(job.Label() +
                 " reads through ogr_fdw, which cuts a number to fit the column's type before the "
                 "job sees it",
             "Export the data as CSV, and read that with file_fdw.");
  }
}

}  // namespace

void CheckAgainstSource(Definition& definition, const std::optional<Definition>& previous,
                        const std::optional<Definition>& group, source::Sources& sources) {
  const bool has_instances = group && group->Option("root");
  const pg::Settings settings(PinnedSettings(definition));
  source::Reader reader(core::JobSpec(definition.effective), sources, std::nullopt);
  const Plan plan(definition.effective, reader, {has_instances});
  // So that two new jobs of one target cannot miss each other.
  pg::LockUntilCommit(pg::LockSpace::kSharing, plan.spec.target, ExclusiveLock);
  FillDetected(plan, definition);
  if (!definition.given.contains("verify_count") && plan.reader.ReadsThrough("mysql_fdw")) {
    definition.effective["verify_count"] = "true";
  }
  plan.reader.ReadOne(
      {plan.chosen, 0, {}, {}, core::Side::kAbove, 0});  // the filter, and our rights
  if (plan.spec.after_sql) pg::CheckSyntax(*plan.spec.after_sql);
  const Job job(definition, group);
  if (previous) ProtectHistory(*previous, plan);
  CheckNeighbours(job, plan);
  CheckSharing(job, plan, previous);
  CheckTarget(plan);
  CheckFarTables(plan, sources);
  CheckDeleteMode(plan.spec, core::ParseDeleteMode(job.table));
  Advise(definition, plan,
         !previous || previous->Option("cursor") != definition.Option("cursor") ||
             previous->Option("mode") != definition.Option("mode"));
}

}  // namespace tablesync::sync
