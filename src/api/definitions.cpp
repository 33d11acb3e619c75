// The functions that create, alter and drop jobs, groups and table settings.

#include "api/call.h"
#include "catalog/managed.h"
#include "catalog/restore.h"
#include "core/schedule.h"
#include "define/add_tables.h"
#include "define/definition.h"
#include "define/group.h"
#include "define/job.h"
#include "define/reset.h"
#include "define/table_settings.h"
#include "job/job.h"
#include "pg/session.h"
#include "worker/shared.h"

namespace tablesync::api {
namespace {

using catalog::Definition;

void WarnIfNothingSchedules(const core::Options& options) {
  const pg::Value schedule = core::Find(options, "schedule");
  if (!schedule || worker::IsPreloaded() || options.contains("root") ||
      core::Schedule(*schedule).kind() == core::Schedule::Kind::kManual) {
    return;
  }
  pg::Warn("the schedule is saved, but nothing will run it",
           "Add pg_tablesync to shared_preload_libraries and restart the server, or call "
           "sync_run(name, if_due => true) from pg_cron.");
}

core::Options Altered(FunctionCall& call, const core::Options& stored) {
  const core::Names reset = core::ParseList(call.Take("reset").value_or(""), "reset");
  return core::Altered(stored, call.options(), reset, call.option_names());
}

}  // namespace

TABLESYNC_FUNCTION(sync_create_job) {
  call.Admit();
  const std::string name = core::Trim(call.Require("job"));
  const auto previous = define::ClaimName(name, false, call.TakeFlag("replace"));
  source::Sources sources(catalog::NotesOfServer);
  core::Options given = call.options();
  if (previous && previous->given.contains("enabled"))
    given.emplace("enabled", previous->given.at("enabled"));
  define::DefineJob(name, previous, std::move(given), call.options(), sources);
  WarnIfNothingSchedules(call.options());
  return kNothing;
}

TABLESYNC_FUNCTION(sync_alter_job) {
  call.Admit();
  const Definition job = catalog::OpenDefinition(call.Require("job"), "job", ExclusiveLock);
  core::Options given = Altered(call, job.given);
  source::Sources sources(catalog::NotesOfServer);
  define::DefineJob(job.name, job, std::move(given), call.options(), sources);
  WarnIfNothingSchedules(call.options());
  return kNothing;
}

TABLESYNC_FUNCTION(sync_drop_job) {
  call.Admit();
  catalog::DeleteDefinition(
      catalog::OpenDefinition(call.Require("job"), "job", ExclusiveLock).name);
  return kNothing;
}

TABLESYNC_FUNCTION(sync_reset) {
  call.Admit();
  const Definition job = catalog::OpenDefinition(call.Require("job"), "job", ExclusiveLock);
  define::ResetCheckpoint(job::JobsOf(job).front(), call.Take("watermark"), call.Take("instance"));
  return kNothing;
}

TABLESYNC_FUNCTION(sync_create_group) {
  call.Admit();
  const std::string name = core::Trim(call.Require("job_group"));
  const auto previous = define::ClaimName(name, true, call.TakeFlag("replace"));
  define::DefineGroup(name, previous, call.options());
  WarnIfNothingSchedules(call.options());
  return kNothing;
}

TABLESYNC_FUNCTION(sync_alter_group) {
  call.Admit();
  const Definition group =
      catalog::OpenDefinition(call.Require("job_group"), "group", ExclusiveLock);
  define::DefineGroup(group.name, group, Altered(call, group.given));
  if (!group.root()) WarnIfNothingSchedules(call.options());
  return kNothing;
}

TABLESYNC_FUNCTION(sync_drop_group) {
  call.Admit();
  define::DropGroup(catalog::OpenDefinition(call.Require("job_group"), "group", ExclusiveLock));
  return kNothing;
}

TABLESYNC_FUNCTION(sync_add_tables) {
  call.Admit();
  const std::string source = core::Trim(call.Require("source"));
  const int64 added = define::AddTables(source, call.Require("target_schema"), call.options());
  WarnIfNothingSchedules(call.options());
  return Int64GetDatum(added);
}

TABLESYNC_FUNCTION(sync_set_table) {
  call.Admit();
  const std::string target = pg::DisplayName(pg::ResolveName(call.Require("target")));
  pg::LockUntilCommit(pg::LockSpace::kTarget, target, ExclusiveLock);
  const auto stored = catalog::FindTableSetting(target);
  define::SetTable(target, Altered(call, stored ? stored->options : core::Options()));
  WarnIfNothingSchedules(call.options());
  return kNothing;
}

// A trigger on the catalog, so that a restore is noticed as well.
TABLESYNC_FUNCTION(tablesync_wake_scheduler) {
  const auto* trigger = reinterpret_cast<TriggerData*>(call.info()->context);
  if (CALLED_AS_TRIGGER(call.info()) && TRIGGER_FIRED_BY_INSERT(trigger->tg_event) &&
      std::string_view(RelationGetRelationName(trigger->tg_relation)) == "definition") {
    catalog::NoteInsertedDefinitions();
  }
  worker::NoticeChangeAtCommit();
  return kNothing;
}

}  // namespace tablesync::api
