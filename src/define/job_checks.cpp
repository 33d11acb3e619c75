#include "define/job_checks.h"

#include "define/cursor_options.h"
#include "job/job.h"
#include "job/plan.h"
#include "job/scope_key.h"
#include "pg/named_locks.h"
#include "pg/session.h"
#include "run/describe.h"
#include "run/foreign_partitions.h"
#include "source/reader.h"
#include "target/schema.h"

namespace tablesync::define {
namespace {

using catalog::Definition;
using core::Choice;
using core::Error;
using core::Options;
using core::Quoted;
using job::AgreeIn;
using job::Job;
using job::Plan;
namespace sqlstate = core::sqlstate;

core::WritePolicy PolicyOf(const Definition& job) { return core::JobSpec(job.effective).policy; }

void FillDetected(const Plan& plan, Definition& job) {
  Options& options = job.effective;
  core::SpellOptions(options, plan.spec.mode);
  options["key"] = plan.key.empty() ? "none" : core::FormatList(plan.Names(plan.key));
  options["cursor"] = plan.cursor ? core::FormatList(plan.Names({*plan.cursor})) : "none";
  if (!plan.cursor) return;
  if (plan.spec.uses_increment) options["uses_increment"] = "true";
  options.erase("lookback");
  if (const pg::Value lookback = EffectiveLookback(plan)) options["lookback"] = *lookback;
  if (plan.spec.StartsAtTarget() || (!plan.spec.start_value && plan.policy().OnlyInserts() &&
                                     job::JobsSharingRows(job).empty())) {
    options["start_value"] = "target";
  } else if (plan.spec.start_value) {
    options["start_value"] =
        CursorValue(plan.column(*plan.cursor).type, *plan.spec.start_value, "start_value");
  }
}

[[noreturn]] void RefuseSharedHistory(const std::string& both) {
  throw core::OptionError(sqlstate::kInvalidParameter, both + " cannot share a history table",
                          "Only history jobs with different constants can.");
}

// Two sources that fill the same rows overwrite each other where their keys meet.
void CheckSharing(const Job& job, const Plan& plan, const std::optional<Definition>& previous) {
  const Definition& ours = job.definition;
  const bool shared_before =
      previous &&
      AgreeIn(*previous, ours, {"source", "query", "server", "filter", "target", "constants"});
  for (const Definition& other : job::JobsSharingRows(ours)) {
    const std::string both = ours.Label() + " and " + other.Label();
    if (plan.policy().KeepsVersions()) RefuseSharedHistory(both);
    if (job::ReadSameRows(ours, other)) continue;
    if (!shared_before && !job.TableHasDeleteMode()) {
      throw core::OptionError(
          sqlstate::kInvalidParameter,
          both + " would fill the same rows of " + job.target() + " from different sources",
          R"(Give each job its own constants, as in constants => '{"tenant": "a"}', or its own target. To let them share rows, first call sync_set_table()" +
              core::Literal(job.target()) + ", delete_mode => 'off').");
    }
    if (std::max(job.DeleteModeWith(plan.policy()), PolicyOf(other).ImpliedDeleteMode()) !=
        core::DeleteMode::kOff) {
      pg::Warn(
          both + " share " + job.target() + ", and one that runs alone may remove the other's rows",
          "Give them different constants, or always run them together in a group.");
    }
  }
}

void CheckNeighbours(const Job& job, const Plan& plan) {
  const auto constant_names = [](const Job& of) {
    core::Names names;
    for (const job::Constant& constant : job::ParseConstants(of.definition.Option("constants"))) {
      names.push_back(constant.name);
    }
    if (of.HasInstances()) names.emplace_back(core::kInstanceColumn);
    return core::FormatList(names);
  };
  for (const Definition& other : catalog::JobsOfTarget(job.target())) {
    if (other.name == job.name()) continue;
    const std::string both = job.definition.Label() + " and " + other.Label();
    if (constant_names(job::JobOf(other)) != constant_names(job)) {
      throw core::OptionError(sqlstate::kInvalidParameter,
                              both + " share a target, but not its constant columns",
                              "All jobs of a target name the same columns in constants.");
    }
    if (plan.policy().KeepsVersions() != PolicyOf(other).KeepsVersions()) RefuseSharedHistory(both);
  }
}

void ProtectHistory(const Definition& before, const Plan& plan) {
  const Oid table = pg::FindRelation(plan.target);
  if (!PolicyOf(before).KeepsVersions() || before.target() != plan.spec.target ||
      !OidIsValid(table))
    return;
  const core::Names present = pg::DescribeTable(table, NoLock).ColumnNames();
  const core::Names& period = plan.spec.period_columns;
  if (plan.policy().KeepsVersions() && core::FindName(present, period[0]) &&
      core::FindName(present, period[1]))
    return;
  throw Error(sqlstate::kWrongState, "this change would spoil the history in " + plan.spec.target,
              plan.policy().KeepsVersions()
                  ? "Rename the period's columns in the table first."
                  : "Give the job another target, or drop the table first.");
}

void Advise(const Definition& job, const Plan& plan, const source::Reader& reader,
            bool has_new_cursor) {
  if (plan.spec.cursor_choice == Choice::kAuto && has_new_cursor) {
    pg::Notice(job.Label() +
               (plan.cursor
                    ? " uses column " + Quoted(plan.column(*plan.cursor).name) + " as its cursor"
                    : " found no column to use as a cursor, and compares all rows"));
  }
  if (plan.cursor && !plan.CursorIsArithmetic() && reader.IsSettled(*plan.cursor).empty()) {
    pg::Warn(
        job.Label() + ": a cursor of type " + plan.column(*plan.cursor).type.Sql() +
            " has no lookback",
        "A row that commits late, or sorts before the watermark, is missed. Prefer a number or "
        "a timestamp.");
  }
  if (reader.ReadsThrough("mysql_fdw")) {
    pg::Warn(
        job.Label() +
            " reads through mysql_fdw, which can cut values and take a broken read for a whole one",
        "Move the source to tablesync_fdw, with sync_add_source and replace => true. Or name the "
        "foreign table itself as source.");
  }
  if (reader.ReadsThrough("ogr_fdw")) {
    pg::Warn(job.Label() +
                 " reads through ogr_fdw, which cuts a number to fit the column's type before the "
                 "job sees it",
             "Export the data as CSV, and read that with file_fdw.");
  }
}

// What the job knew of another source or target does not hold for these.
catalog::KnownShape KnownShapeOf(const Definition& job, const std::optional<Definition>& previous) {
  catalog::KnownShape known = previous ? catalog::LoadKnownShape(job.name) : catalog::KnownShape();
  if (previous && previous->target() != job.target()) known.stored = {};
  if (previous && !AgreeIn(*previous, job, {"source", "query", "server"}))
    known = {.stored = known.stored};
  return known;
}

}  // namespace

void CheckAgainstSource(Definition& definition, const std::optional<Definition>& previous,
                        const std::optional<Definition>& group, source::Sources& sources) {
  const pg::Value instance = group && group->root() ? pg::Value("") : std::nullopt;
  const pg::Settings settings(job::FixedSettings(definition));
  source::Reader reader(definition.effective, sources, std::nullopt);
  run::Described described{.job = definition, .known = KnownShapeOf(definition, previous)};
  for (Options* options : {&described.job.given, &described.job.effective}) {
    if (previous)
      job::CarryOver(*previous, described.known, reader.dialect(), reader.quoting(), *options);
  }
  run::Describe(described, reader);
  definition = described.job;
  job::AssumeStoredColumns(run::PlanJob(described, reader, instance), previous,
                           described.known.stored);
  // Planned again, since the target's other jobs may pin the names that were just assumed.
  const Plan plan = run::PlanJob(described, reader, instance);
  // So that two new jobs of one target cannot miss each other.
  pg::LockUntilCommit(pg::LockSpace::kSharing, plan.spec.target, ExclusiveLock);
  FillDetected(plan, definition);
  if (!definition.given.contains("verify_count") && reader.ReadsThrough("mysql_fdw")) {
    definition.effective["verify_count"] = "true";
  }
  reader.ReadOne({.columns = plan.chosen, .limit = 0});  // tries the filter, and our rights
  if (plan.spec.after_sql) pg::CheckSyntax(*plan.spec.after_sql);
  const Job job(definition, group);
  if (previous) ProtectHistory(*previous, plan);
  CheckNeighbours(job, plan);
  CheckSharing(job, plan, previous);
  job::Past past = job::PastOf(definition, plan, described.known);
  past.shares_transforms = true;  // the other jobs may be about to get them
  target::CheckTarget(plan, past);
  described.known.had_key = job::HasHadKey(definition, plan, described.known);
  catalog::SaveKnownShape(definition.name, described.known);
  run::CheckForeignPartitions(plan, sources);
  plan.spec.CheckDeleteMode(job.TableDeleteMode());
  Advise(definition, plan, reader,
         !previous || previous->Option("cursor") != definition.Option("cursor") ||
             previous->Option("mode") != definition.Option("mode"));
}

}  // namespace tablesync::define
