#include "target/schema.h"

#include "pg/citus.h"
#include "pg/compat.h"
#include "pg/named_locks.h"
#include "pg/session.h"
#include "target/indexes.h"
#include "target/row_security.h"

namespace tablesync::target {
namespace {

using core::Error;
using core::Identifier;
using job::MappedColumn;
using job::Role;
namespace sqlstate = core::sqlstate;

core::Names NamesWith(const Plan& plan, std::initializer_list<Role> roles) {
  core::Names names;
  for (const Role role : roles) {
    for (const MappedColumn* column : plan.map.WithRole(role)) names.push_back(column->name);
  }
  return names;
}

// The table of a history job has its versions under a time in the primary key, and an index for the
// open ones. A job that does not fill that time would take all versions of a row for one.
void RefuseHistoryTable(const Plan& plan, const pg::Table& table) {
  const std::vector<pg::UniqueKey> keys = pg::UniqueKeys(table.oid);
  if (keys.empty() || !keys.front().primary) return;
  core::Names within = keys.front().columns;
  const auto starts_period = [&](const std::string& name) {
    return job::FindColumn(table, name)->type.oid == TIMESTAMPTZOID &&
           plan.map.ForTargetName(name) == nullptr;
  };
  if (std::erase_if(within, starts_period) == 0) return;
  for (const pg::UniqueKey& key : keys) {
    if (key.predicate.ends_with(" IS NULL)") &&
        std::is_permutation(key.columns.begin(), key.columns.end(), within.begin(), within.end())) {
      throw Error(sqlstate::kWrongState,
                  "this job would spoil the history in " + pg::DisplayName(plan.target),
                  "Give it mode history or another target, or drop the table first.");
    }
  }
}

void CheckUsable(const Plan& plan, const pg::Table& table) {
  const std::string name = pg::DisplayName(plan.target);
  if (table.kind != RELKIND_RELATION && table.kind != RELKIND_PARTITIONED_TABLE) {
    throw Error(sqlstate::kWrongObjectType, "target " + name + " is not a table",
                "Name a table in the warehouse, or one that does not exist yet.");
  }
  if (plan.source.relations.contains(table.oid) &&
      (plan.policy().reloads || plan.spec.source == plan.spec.target)) {
    throw Error(sqlstate::kInvalidParameter, "the job reads its own target " + name,
                "Choose another target.");
  }
  if (pg::Call(pg_attribute_aclcheck_all, table.oid, GetUserId(), ACL_INSERT, ACLMASK_ANY) !=
          ACLCHECK_OK &&
      !pg::MayAccess(table, ACL_INSERT, {})) {
    throw Error(sqlstate::kNoPrivilege, "permission denied for target " + name,
                "The job's owner needs SELECT and INSERT, and UPDATE, DELETE or TRUNCATE as the "
                "mode requires.");
  }
  if (plan.spec.cleanup == core::Cleanup::kDrop && pg::DistributionOf(table.oid)) {
    throw Error(sqlstate::kInvalidParameter,
                "cleanup drop would make Citus table " + name + " a local one",
                "Use cleanup => 'truncate' or 'delete'.");
  }
  if (!plan.policy().KeepsVersions()) return;
  const core::Names within = NamesWith(plan, {Role::kConstant, Role::kKey});
  for (const pg::UniqueKey& key : pg::UniqueKeys(table.oid)) {
    if (key.predicate.empty() &&
        std::all_of(key.columns.begin(), key.columns.end(),
                    [&](const auto& column) { return core::FindName(within, column); })) {
      throw Error(sqlstate::kInvalidParameter,
                  "target " + name + " can hold only one version of each key",
                  "Add the period's start to its unique key, or choose a new target.");
    }
  }
}

void Create(const Plan& plan) {
  const auto has_schema = [&] {
    return OidIsValid(pg::Call(get_namespace_oid, plan.target.schema.c_str(), true));
  };
  if (!has_schema()) {
    pg::LockUntilCommit(pg::LockSpace::kCreation, plan.target.schema, ExclusiveLock);
    if (!has_schema()) pg::Execute("CREATE SCHEMA " + Identifier(plan.target.schema));
  }
  core::Names key =
      plan.key.empty() ? core::Names() : NamesWith(plan, {Role::kConstant, Role::kKey});
  if (plan.policy().KeepsVersions()) key.push_back(plan.spec.period_columns[0]);
  core::Names columns;
  for (const MappedColumn& wanted : plan.map.columns()) {
    if (wanted.role == Role::kOldMark) continue;
    // Saying NOT NULL now spares the primary key a scan.
    columns.push_back(Identifier(wanted.name) + " " + wanted.CreatedType().Sql() +
                      (core::Contains(key, wanted.name) ? " NOT NULL" : ""));
  }
  pg::Execute("CREATE TABLE " + plan.target.Sql() + " (" + core::Join(columns) + ")");
  // Otherwise a publication would refuse to delete its rows.
  if (plan.key.empty()) pg::Execute("ALTER TABLE " + plan.target.Sql() + " REPLICA IDENTITY FULL");
}

// By way of other names, since two columns may swap theirs.
void RenameColumns(const Plan& plan, const core::Options& renames) {
  const auto rename = [&](const std::string& from, const std::string& to) {
    pg::Execute("ALTER TABLE " + plan.target.Sql() + " RENAME " + Identifier(from) + " TO " +
                Identifier(to));
  };
  core::Options remaining;
  for (const auto& [from, to] : renames) {
    const std::string next =
        renames.contains(to) ? "_sync_renaming_" + std::to_string(remaining.size()) : to;
    rename(from, next);
    if (next != to) remaining[next] = to;
  }
  for (const auto& [from, to] : remaining) rename(from, to);
}

void AlterTable(const Plan& plan, const Evolution& evolution, const std::string& stamp) {
  const std::string alter = "ALTER TABLE " + plan.target.Sql();
  RenameColumns(plan, evolution.table_renames);
  // As a default, the time reaches the stored rows without a rewrite.
  const bool adds_stamp = core::Contains(evolution.added, plan.spec.synced_at);
  core::Names actions = evolution.actions;
  for (std::string& action : actions) {
    if (adds_stamp && action.starts_with("ADD COLUMN " + Identifier(plan.spec.synced_at) + " "))
      action += " DEFAULT " + stamp;
  }
  pg::AlterColumns(alter, actions);
  if (adds_stamp)
    pg::Execute(alter + " ALTER " + Identifier(plan.spec.synced_at) + " DROP DEFAULT");
}

// The job's rows, in all of its instances. Returns how many it wrote.
int64 TransformStoredRows(const Plan& plan, const Evolution& evolution, const std::string& stamp) {
  const Target target(plan);
  core::Names assignments;
  for (const std::string& name : target.TimedOn(job::RowEvent::kUpdate))
    assignments.push_back(Identifier(name) + " = " + stamp);
  core::Names scope;
  if (!evolution.transforms_in_actions) {
    for (const auto& [name, sql] : evolution.transformed)
      assignments.push_back(Identifier(name) + " = " + sql);
    for (std::size_t i = target.key_width; i < target.first_value; ++i) {
      if (target.columns[i].mapped->name != core::kInstanceColumn)
        scope.push_back(target.HasConstant(i));
    }
  }
  const int64 rows = assignments.empty()
                         ? 0
                         : pg::Execute(UpdateOf(target) + " SET " + core::Join(assignments) +
                                       core::Where(core::AllOf(scope)))
                               .processed;
  pg::Execute("ANALYZE " + target.table.name.Sql());  // the statistics have samples of raw values
  return rows;
}

int64 Evolve(const Plan& plan, const Evolution& evolution, TimestampTz stamp) {
  const std::string time = core::Literal(pg::TimeText(stamp)) + "::timestamptz";
  const pg::Settings for_citus(evolution.transformed.empty()
                                   ? core::Options()
                                   : pg::SettingsToAnalyze(pg::FindRelation(plan.target)));
  try {
    AlterTable(plan, evolution, time);
    return evolution.transformed.empty() ? 0 : TransformStoredRows(plan, evolution, time);
  } catch (Error& error) {
    if (pg::HasUsedLocalShard(error)) {
      throw Error(
          sqlstate::kNotSupported,
          "a new transform would leave raw values in the statistics of Citus table " +
              pg::DisplayName(plan.target),
          "Call sync_run once in a new transaction, after SET citus.enable_local_execution = off.",
          "This transaction has already used a shard on the coordinator.");
    }
    if (!evolution.transformed.empty()) throw WithoutStoredValue(error, plan);
    if (error.sqlstate.starts_with("42") || error.sqlstate == sqlstate::kDependentObjects) {
      error.hint = core::Trim(error.hint +
                              " To keep the target as it is, set on_schema_change => 'ignore'.");
    }
    throw;
  }
}

}  // namespace

void CheckTarget(const Plan& plan, const Past& past) {
  const Oid existing = pg::FindRelation(plan.target);
  if (OidIsValid(existing)) {
    const pg::Table table = pg::DescribeTable(existing, NoLock);
    CheckUsable(plan, table);
    if (!plan.policy().KeepsVersions() && !plan.policy().OnlyInserts())
      RefuseHistoryTable(plan, table);
    if (plan.spec.cleanup != core::Cleanup::kDrop) PlanEvolution(plan, table, past);
    return;
  }
  const Oid schema = pg::Call(get_namespace_oid, plan.target.schema.c_str(), true);
  if (pg::IsDistributedSchema(schema)) {
    throw Error(sqlstate::kNotSupported,
                "a run cannot create target " + pg::DisplayName(plan.target) + " in a Citus schema",
                "Create the table yourself.");
  }
  if (OidIsValid(schema) ? !pg::Call(pg::compat::MayUseSchema, schema, GetUserId(), ACL_CREATE)
                         : pg::ExecutePrepared("SELECT pg_catalog.has_database_privilege("
                                               "pg_catalog.current_database(), 'CREATE')")
                                   .Single() != "t") {
    throw Error(sqlstate::kNoPrivilege,
                "permission denied to create target " + pg::DisplayName(plan.target),
                "The job's owner needs CREATE on the schema, or on the database if the schema is "
                "missing.");
  }
}

int64 DropTarget(const Plan& plan) {
  if (!OidIsValid(pg::FindRelation(plan.target))) return 0;
  CheckTarget(plan, {});
  const int64 rows = pg::Execute("SELECT count(*) FROM " + plan.target.Sql()).Number();
  pg::Drop("TABLE", plan.target.Sql(),
           "Use cleanup => 'truncate' or 'delete', which keep the table.");
  return rows;
}

Preparation PrepareTarget(const Plan& plan, const Past& past, TimestampTz stamp) {
  // Instances of one target run side by side.
  if (!OidIsValid(pg::FindRelation(plan.target)) &&
      !pg::HoldsExclusively(pg::LockSpace::kTarget, plan.spec.target)) {
    pg::LockUntilCommit(pg::LockSpace::kCreation, plan.target.Sql(), ExclusiveLock);
  }
  const Oid existing = pg::FindRelation(plan.target);
  if (!OidIsValid(existing)) {
    CheckTarget(plan, past);
    Create(plan);
    return {.created = true};
  }
  const pg::Table table = pg::DescribeTable(existing, NoLock);
  CheckUsable(plan, table);
  Preparation change{.evolution = PlanEvolution(plan, table, past)};
  if (change.evolution.AltersTable()) {
    if (!pg::ActsFor(table.owner)) {
      throw Error(
          sqlstate::kNoPrivilege,
          "target " + pg::DisplayName(plan.target) + " needs a change that only its owner can make",
          "Have the owner make it, or set on_schema_change => 'ignore'.",
          "The change is: " + change.evolution.Describe() + ".");
    }
    change.evolution = PlanEvolution(plan, pg::DescribeTable(existing, AccessExclusiveLock), past);
  }
  change.transformed_rows = Evolve(plan, change.evolution, stamp);
  return change;
}

void SetComments(const Plan& plan, const source::Comments& comments) {
  if (const pg::Value text = core::Find(comments, ""))
    pg::Execute("COMMENT ON TABLE " + plan.target.Sql() + " IS " + core::Literal(*text));
  for (const MappedColumn& column : plan.map.columns()) {
    const pg::Value text =
        column.source ? core::Find(comments, plan.column(*column.source).name) : std::nullopt;
    if (!text) continue;
    pg::Execute("COMMENT ON COLUMN " + plan.target.Sql() + "." + Identifier(column.name) + " IS " +
                core::Literal(*text));
  }
}

void CompleteNewTarget(const Target& target) {
  const std::string name = target.table.name.Sql();
  const core::Names constants = target.ConstantNames();
  if (target.key_width > 0) {
    BuildKey(target);
  } else if (!constants.empty()) {
    pg::Execute("CREATE INDEX ON " + name + " (" + core::IdentifierList(constants) + ")");
  }
  // A full sample would take a tenth of a load's time, and autovacuum soon takes one anyway.
  constexpr int kQuickTarget = 10;
  const pg::Settings sample(core::Options{
      {"default_statistics_target",
       std::to_string(AutoVacuumingActive() ? std::min(kQuickTarget, default_statistics_target)
                                            : default_statistics_target)}});
  pg::Execute("ANALYZE " + name);
}

}  // namespace tablesync::target
