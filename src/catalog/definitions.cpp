#include "catalog/definitions.h"

#include "catalog/checkpoints.h"
#include "catalog/owners.h"
#include "catalog/turns.h"
#include "pg/named_locks.h"
#include "pg/session.h"

namespace tablesync::catalog {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

Definitions Load(const std::string& condition, const pg::Values& parameters) {
  Definitions definitions;
  for (const pg::Values& row :
       Query("SELECT name, kind, owner, given, effective, search_path, defined_at"
             " FROM tablesync.current_definition WHERE " +
                 condition + " ORDER BY defined_at, name",
             parameters)
           .rows) {
    definitions.push_back({.name = *row[0],
                           .is_group = row[1] == "group",
                           .owner = *row[2],
                           .given = pg::FromJson(*row[3]),
                           .effective = pg::FromJson(*row[4]),
                           .search_path = *row[5],
                           .defined_at = *ToTime(row[6])});
  }
  return definitions;
}

// Notes which of these jobs their target's settings hold for.
void NoteHeirs(const std::string& condition, const std::string& value) {
  Query(R"(
      UPDATE tablesync.definition d SET has_inherited = true FROM tablesync.table_setting s
      WHERE s.target = effective ->> 'target' AND NOT has_inherited
        AND pg_has_role(to_regrole(quote_ident(s.owner)), to_regrole(quote_ident(d.owner)), 'USAGE')
        AND )" +
            condition,
        {value});
}

}  // namespace

std::optional<Definition> FindDefinition(const std::string& name) {
  Definitions found = Load("name = $1", {name});
  if (found.empty()) return std::nullopt;
  return std::move(found[0]);
}

std::string StoredName(const std::string& typed_name) {
  const std::string trimmed = core::Trim(typed_name);
  return trimmed != typed_name && FindDefinition(typed_name) ? typed_name : trimmed;
}

Definition OpenDefinition(const std::string& typed_name, const std::string& kind, LOCKMODE lock) {
  const auto missing = [&] {
    return Error(sqlstate::kUndefinedObject,
                 kind + " " + core::Quoted(typed_name) + " does not exist",
                 "The view sync_jobs lists the jobs and their groups.");
  };
  const auto require_rights = [](const Definition& definition) {
    if (ActsForOwner(definition.owner)) return;
    throw Error(sqlstate::kNoPrivilege, "permission denied for " + definition.Label(),
                "Only its owner, the owner's members and superusers may use it.");
  };
  std::optional<Definition> found = FindDefinition(StoredName(typed_name));
  if (!found) {
    const Definitions similar = Load("lower(btrim(name)) = lower($1)", {core::Trim(typed_name)});
    if (similar.size() != 1) throw missing();
    found = similar[0];
  }
  require_rights(*found);
  if (lock != NoLock) {
    pg::LockUntilCommit(pg::LockSpace::kDefinition, found->name, lock);
    found = FindDefinition(found->name);
    if (!found) throw missing();
    require_rights(*found);
    // A run of many jobs has that lock in place of theirs, and may save new options too.
    if (const pg::Value group = found->group_name(); group && lock == ExclusiveLock) {
      pg::LockUntilCommit(pg::LockSpace::kMembers, *group, RowExclusiveLock);
      found = FindDefinition(found->name).value();
    }
  }
  if (kind == (found->is_group ? "job" : "group")) {
    throw Error(sqlstate::kWrongObjectType, found->Label() + " is not a " + kind,
                found->is_group ? "Name one of its jobs, which sync_jobs lists, or use "
                                  "sync_alter_group or sync_drop_group."
                                : "Use the function for jobs.");
  }
  return *found;
}

Definitions AllDefinitions() { return Load("true", {}); }

// `troubled` skips from job to job in an index, however often each has failed.
Definitions JobsToSchedule() {
  return Load(R"(kind = 'job' AND name = ANY (ARRAY(
      WITH RECURSIVE scheduled AS (
        SELECT name FROM tablesync.definition WHERE effective ->> 'schedule' <> 'manual'),
      troubled (name) AS (
        SELECT ''
        UNION ALL
        SELECT (SELECT min(job) FROM tablesync.run
                WHERE job > name AND retry >= 0 AND status IN ('running', 'failed', 'interrupted'))
        FROM troubled WHERE name IS NOT NULL)
      TABLE scheduled UNION ALL TABLE troubled
      UNION ALL
      SELECT name FROM tablesync.definition WHERE effective ->> 'job_group' = ANY (ARRAY(TABLE scheduled))
      UNION ALL
      SELECT name FROM tablesync.definition WHERE effective ->> 'target' = ANY (ARRAY(
        SELECT target FROM tablesync.table_setting WHERE options ->> 'schedule' <> 'manual')))))",
              {});
}

Definitions JobsOfGroup(const std::string& group) {
  return Load("effective ->> 'job_group' = $1", {group});
}

std::vector<core::Options> OptionsOfTarget(const std::string& target) {
  std::vector<core::Options> all;
  for (const std::string& json :
       Query("SELECT effective FROM tablesync.definition WHERE effective ->> 'target' = $1",
             {target})
           .Column())
    all.push_back(pg::FromJson(json));
  return all;
}

bool HasOtherJobs(const Definition& job) {
  return Query(
             "SELECT FROM tablesync.definition WHERE effective ->> 'target' = $1 AND name <> $2 "
             "LIMIT 1",
             {job.target(), job.name})
             .processed > 0;
}

Definitions JobsOfTarget(const std::string& target) {
  return Load("effective ->> 'target' = $1", {target});
}

void SaveDefinition(const Definition& definition) {
  FollowRenamedRoles(Waiting::kWait);
  Query(R"(
      INSERT INTO tablesync.definition AS d
      VALUES ($1, $2, $3, $4::jsonb, $5::jsonb, $6, clock_timestamp())
      ON CONFLICT (name) DO UPDATE
      SET owner = excluded.owner, given = excluded.given, effective = excluded.effective,
          search_path = excluded.search_path,
          has_inherited = d.has_inherited AND d.effective -> 'target' = excluded.effective -> 'target')",
        {definition.name, definition.is_group ? "group" : "job", definition.owner,
         pg::ToJson(definition.given), pg::ToJson(definition.effective), definition.search_path});
  NoteHeirs("name = $1", definition.name);
}

void DeleteDefinition(const std::string& name) {
  DeleteCheckpoints(name, std::nullopt);
  Query(R"(
      WITH shape AS (DELETE FROM tablesync.known_shape WHERE job = $1),
        changes AS (DELETE FROM tablesync.schema_change WHERE job = $1),
        rules AS (DELETE FROM tablesync.table_rule WHERE job_group = $1)
      DELETE FROM tablesync.rule_table WHERE job_group = $1)",
        {name});
  Query(R"(
      DELETE FROM tablesync.schema_change
      WHERE job_group = $1 AND NOT EXISTS (SELECT FROM tablesync.definition d WHERE d.name = job))",
        {name});
  const pg::Value target =
      Query("DELETE FROM tablesync.definition WHERE name = $1 RETURNING effective ->> 'target'",
            {name})
          .Single();
  if (target) ForgetUnusedTurns(*target, std::nullopt);
}

void SaveRenamedTarget(const std::string& target, const std::string& new_name) {
  Query(R"(
      UPDATE tablesync.definition SET given = given || jsonb_build_object('target', $2),
                                      effective = effective || jsonb_build_object('target', $2)
      WHERE effective ->> 'target' = $1)",
        {target, new_name});
  for (const char* table : {"table_setting", "turn", "known_target"}) {
    const std::string name = std::string("tablesync.") + table;
    Query("DELETE FROM " + name + " WHERE target = $1", {new_name});
    Query("UPDATE " + name + " SET target = $2 WHERE target = $1", {target, new_name});
  }
}

std::optional<TableSetting> FindTableSetting(const std::string& target) {
  const pg::Result found = Query(R"(
      SELECT coalesce(new_name, owner), options
      FROM tablesync.table_setting LEFT JOIN tablesync.renamed_role ON stored_name = owner
      WHERE target = $1)",
                                 {target});
  if (found.rows.empty()) return std::nullopt;
  return TableSetting{.owner = *found.rows[0][0], .options = pg::FromJson(*found.rows[0][1])};
}

void SaveTableSetting(const std::string& target, const TableSetting& setting) {
  FollowRenamedRoles(Waiting::kWait);
  Query("DELETE FROM tablesync.table_setting WHERE target = $1", {target});
  if (setting.options.empty()) return;
  Query("INSERT INTO tablesync.table_setting VALUES ($1, $2, $3::jsonb)",
        {target, setting.owner, pg::ToJson(setting.options)});
  NoteHeirs("s.target = $1", target);
}

bool HasInherited(const Definition& job) {
  return Query(R"(
      SELECT FROM tablesync.definition
      WHERE name = $1 AND effective ->> 'target' = $2 AND has_inherited)",
               {job.name, job.target()})
             .processed > 0;
}

}  // namespace tablesync::catalog
