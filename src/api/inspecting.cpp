// sync_diff, and the functions behind the views and the engine's SQL.

#include "api/call.h"
#include "catalog/progress.h"
#include "catalog/version.h"
#include "pg/session.h"
#include "run/diff.h"
#include "run/due.h"
#include "target/fingerprint.h"
#include "target/write_watch.h"

namespace tablesync::api {
namespace {

// Such a run has no record until it ends, and shows only one job of a group at a time.
bool RunsInSession(const catalog::Definition& job) {
  const std::vector<catalog::Activity> activities = catalog::Activities();
  return std::any_of(activities.begin(), activities.end(), [&](const auto& activity) {
    const auto busy = catalog::FindDefinition(activity.job.data());
    return busy && busy->group_name().value_or(busy->name) == job.group_name().value_or(job.name) &&
           catalog::LiveWorkerPids(busy->name).empty();
  });
}

}  // namespace

TABLESYNC_FUNCTION(sync_diff) {
  call.Admit();
  const catalog::Definition job = catalog::OpenDefinition(call.Require("job"), "job", ShareLock);
  call.StartRows();
  run::Diff(job::JobOf(job), [&](const pg::Row& row) { call.AddRow(row); });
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
  return BoolGetDatum(catalog::HasUsage() && catalog::ActsForOwner(call.FirstText()));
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
  const auto job = catalog::FindDefinition(call.FirstText());
  if (!job || job->is_group || !catalog::MayMonitor(job->owner)) return kNothing;
  const catalog::History history = catalog::LoadHistory(*job);
  const job::Job inheriting = job::JobOf(*job);
  const std::optional<TimestampTz> next_run = run::NextRun(inheriting, history);
  // Sessions are looked at only for a job that could otherwise be late.
  const bool is_running =
      history.is_running || (next_run && *next_run < GetCurrentTimestamp() && RunsInSession(*job));
  call.AddRow({catalog::FromTime(next_run), std::to_string(history.consecutive_failures),
               is_running ? "t" : "f", inheriting.Inherited("max_age")});
  return kNothing;
}

TABLESYNC_FUNCTION(tablesync_activities) {
  call.StartRows();
  for (const catalog::Activity& activity : catalog::Activities()) {
    if (!pg::ActsFor(activity.owner) && !pg::ActsFor(ROLE_PG_MONITOR)) continue;
    const auto percent = activity.Percent();
    const char* started_by = pg::Call(GetUserNameFromId, activity.started_by, true);
    call.AddRow({activity.job.data(), activity.instance.data(), std::to_string(activity.pid),
                 std::to_string(activity.run_id), started_by == nullptr ? pg::Value() : started_by,
                 activity.phase.data(), pg::TimeText(activity.started_at),
                 std::to_string(activity.rows_read),
                 percent ? std::to_string(*percent) : pg::Value(),
                 std::to_string(activity.waiting_for)});
  }
  return kNothing;
}

TABLESYNC_FUNCTION(tablesync_note_write) {
  if (CALLED_AS_TRIGGER(call.info()))
    target::NoteWrite(
        RelationGetRelid(reinterpret_cast<TriggerData*>(call.info()->context)->tg_relation));
  return kNothing;
}

}  // namespace tablesync::api
