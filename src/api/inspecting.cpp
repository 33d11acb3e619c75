// sync_diff, sync_as_of, and the functions behind the views and the engine's SQL.

#include "api/call.h"
#include "catalog/progress.h"
#include "catalog/version.h"
#include "pg/session.h"
#include "run/diff.h"
#include "run/due.h"
#include "target/fingerprint.h"

namespace tablesync::api {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

pg::Value TimeOrNull(std::optional<TimestampTz> time) {
  return time ? pg::TimeText(*time) : pg::Value();
}

std::string FirstArgument(const FunctionCall& call) {
  return pg::Type{TEXTOID}.ToText(call.info()->args[0].value);
}

core::Names PeriodOf(const pg::Table& table) {
  const std::string name = pg::DisplayName(table.name);
  core::Names period{core::kPeriodStart, core::kPeriodEnd};  // also for a table whose job is gone
  for (const core::Options& options : catalog::OptionsOfTarget(name)) {
    const core::JobSpec spec(options);
    if (spec.policy.KeepsVersions()) period = spec.period_columns;
  }
  for (std::string& column : period) {
    const pg::Attribute* found = job::FindColumn(table, column);
    if (found == nullptr) {
      throw Error(sqlstate::kWrongObjectType, name + " is not a history table",
                  "Give the target of a job with mode => 'history'.");
    }
    column = core::Identifier(found->name);
  }
  return period;
}

}  // namespace

TABLESYNC_FUNCTION(sync_diff) {
  call.Admit();
  const catalog::Definition job = catalog::OpenDefinition(call.Require("job"), "job", ShareLock);
  call.StartRows();
  run::Diff(job::JobsOf(job).front(), [&](const pg::Row& row) { call.AddRow(row); });
  return kNothing;
}

// Needs only SELECT on the table, since those who query a warehouse seldom run its jobs.
TABLESYNC_FUNCTION(sync_as_of) {
  FunctionCallInfo info = call.info();
  const Oid oid = pg::Guard([&] { return get_typ_typrelid(get_fn_expr_argtype(info->flinfo, 0)); });
  if (!OidIsValid(oid)) {
    throw Error(sqlstate::kWrongObjectType, "the first argument is not a table's row type",
                "Write sync_as_of(NULL::schema.table, time).");
  }
  const pg::Table table = pg::DescribeTable(oid, AccessShareLock);
  const core::Names period = PeriodOf(table);
  call.StartRows();
  if (info->args[1].isnull) return kNothing;
  const std::string at = core::Literal(pg::TimeText(DatumGetTimestampTz(info->args[1].value)));
  core::Names selected(
      pg::Call(lookup_rowtype_tupdesc_copy, get_fn_expr_argtype(info->flinfo, 0), -1)->natts,
      "NULL");
  for (const pg::Attribute& column : table.attributes) {
    selected[column.number - 1] = core::Identifier(column.name);
  }
  const pg::Stream rows =
      pg::Select("SELECT " + core::Join(selected) + " FROM " + table.name.Sql() + " WHERE (" +
                     period[0] + " <= " + at + " OR " + period[0] + " IS NULL) AND (" + period[1] +
                     " > " + at + " OR " + period[1] + " IS NULL)",
                 {}, GetActiveSnapshot());
  while (const pg::Row* row = rows->Next()) call.AddRow(*row);
  return kNothing;
}

TABLESYNC_FUNCTION(tablesync_row_version) {
  const NullableDatum* arguments = call.info()->args;
  return UInt64GetDatum(
      target::RowVersionDigest(DatumGetObjectId(arguments[0].value),
                               *reinterpret_cast<ItemPointer>(DatumGetPointer(arguments[1].value)),
                               DatumGetTransactionId(arguments[2].value)));
}

TABLESYNC_FUNCTION(tablesync_lent_rows) {
  call.StartRows();
  const pg::Stream rows = pg::LentRows::Current(call.result().setDesc).Scan();
  while (const pg::Row* row = rows->Next()) call.AddRow(*row);
  return kNothing;
}

TABLESYNC_FUNCTION(tablesync_may_see) {
  return BoolGetDatum(catalog::HasUsage() && catalog::ActsForOwner(FirstArgument(call)));
}

TABLESYNC_FUNCTION(tablesync_is_live) {
  return BoolGetDatum(catalog::IsLive(DatumGetInt64(call.info()->args[0].value)));
}

TABLESYNC_FUNCTION(tablesync_library_version) {
  return pg::Type{TEXTOID}.FromText(catalog::LibraryVersion());
}

TABLESYNC_FUNCTION(tablesync_job_state) {
  catalog::RequireCurrent();
  call.StartRows();
  const auto job = catalog::FindDefinition(FirstArgument(call));
  if (!job || job->is_group || !catalog::ActsForOwner(job->owner)) return kNothing;
  const catalog::History history = catalog::LoadHistory(*job);
  call.AddRow({TimeOrNull(run::NextRun(job::JobsOf(*job).front(), history)),
               std::to_string(history.consecutive_failures), history.is_running ? "t" : "f"});
  return kNothing;
}

TABLESYNC_FUNCTION(tablesync_activities) {
  call.StartRows();
  for (const catalog::Activity& activity : catalog::Activities()) {
    if (!pg::ActsFor(activity.owner)) continue;
    const auto percent = activity.Percent();
    const char* started_by = pg::Call(GetUserNameFromId, activity.started_by, true);
    call.AddRow({activity.job.data(), activity.instance.data(), std::to_string(activity.pid),
                 std::to_string(activity.run_id), started_by == nullptr ? pg::Value() : started_by,
                 activity.phase.data(), pg::TimeText(activity.started_at),
                 std::to_string(activity.rows_read),
                 percent ? std::to_string(*percent) : pg::Value()});
  }
  return kNothing;
}

}  // namespace tablesync::api
