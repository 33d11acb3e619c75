// The functions that create, alter and drop jobs, groups and table settings.

#include "api/call.h"
#include "catalog/managed.h"
#include "catalog/owners.h"
#include "catalog/restore.h"
#include "catalog/schema_changes.h"
#include "core/schedule.h"
#include "define/add_tables.h"
#include "define/definition.h"
#include "define/export.h"
#include "define/group.h"
#include "define/job.h"
#include "define/ownership.h"
#include "define/reset.h"
#include "define/table_settings.h"
#include "job/job.h"
#include "pg/named_locks.h"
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

core::Options KeepingEnabled(core::Options given, const std::optional<Definition>& previous) {
  if (previous && previous->given.contains("enabled"))
    given.emplace("enabled", previous->given.at("enabled"));
  return given;
}

}  // namespace

TABLESYNC_FUNCTION(sync_create_job) {
  call.Admit();
  const std::string name = catalog::StoredName(call.Require("job"));
  const auto previous = define::ClaimName(name, false, call.TakeFlag("replace"));
  source::Sources sources(catalog::NotesOfServer);
  define::DefineJob(name, previous, KeepingEnabled(call.options(), previous), call.options(),
                    sources);
  WarnIfNothingSchedules(call.options());
  return kNothing;
}

TABLESYNC_FUNCTION(sync_alter_job) {
  call.Admit();
  Definition job = catalog::OpenDefinition(call.Require("job"), "job", ExclusiveLock);
  const pg::Value owner = call.Take("owner");
  core::Options given = Altered(call, job.given);
  if (owner) job = define::HandOver(job, *owner, core::Find(given, "job_group"));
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
  define::ResetCheckpoint(job::JobOf(job), call.Take("watermark"), call.Take("instance"));
  return kNothing;
}

TABLESYNC_FUNCTION(sync_create_group) {
  call.Admit();
  const std::string name = core::Trim(call.Require("job_group"));
  const auto previous = define::ClaimName(name, true, call.TakeFlag("replace"));
  define::DefineGroup(name, previous, KeepingEnabled(call.options(), previous));
  WarnIfNothingSchedules(call.options());
  return kNothing;
}

TABLESYNC_FUNCTION(sync_alter_group) {
  call.Admit();
  Definition group = catalog::OpenDefinition(call.Require("job_group"), "group", ExclusiveLock);
  if (const pg::Value owner = call.Take("owner"))
    group = define::HandOver(group, *owner, std::nullopt);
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
  const std::string schema = call.Require("target_schema");
  const bool later_only = call.TakeFlag("later_only");
  const int64 added = define::AddTables(source, schema, call.options(), later_only);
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

TABLESYNC_FUNCTION(sync_acknowledge) {
  call.Admit();
  return Int64GetDatum(catalog::AcknowledgeChanges(
      catalog::OpenDefinition(call.Require("name"), "job or group", NoLock)));
}

TABLESYNC_FUNCTION(sync_export) {
  call.Admit();
  std::optional<Definition> only;
  if (const pg::Value name = call.Take("name"))
    only = catalog::OpenDefinition(*name, "job or group", NoLock);
  const Oid schema = pg::Call(get_func_namespace, call.info()->flinfo->fn_oid);
  return pg::Type{TEXTOID}.FromText(define::Export(only, pg::Call(get_namespace_name, schema)));
}

// A trigger, so that the owners of restored jobs are noted as well.
TABLESYNC_FUNCTION(tablesync_remember_owner) {
  if (!CALLED_AS_TRIGGER(call.info())) return kNothing;
  const auto* trigger = reinterpret_cast<TriggerData*>(call.info()->context);
  TupleDesc columns = RelationGetDescr(trigger->tg_relation);
  HeapTuple row =
      TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newtuple : trigger->tg_trigtuple;
  catalog::RememberOwner(
      pg::Call(SPI_getvalue, row, columns, pg::Call(SPI_fnumber, columns, "owner")));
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
