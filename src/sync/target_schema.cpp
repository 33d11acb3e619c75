#include "sync/target_schema.h"

#include "pg/compat.h"
#include "pg/composite.h"
#include "pg/session.h"
#include "sync/conversion.h"
#include "sync/target.h"
#include "sync/widening.h"

namespace tablesync::sync {
namespace {

using core::Error;
using core::Identifier;
using core::Mode;
using core::OnSchemaChange;
using core::Quoted;
namespace sqlstate = core::sqlstate;

struct Wanted {
  std::string name;
  pg::Type type;
  bool is_required;  // the job cannot work without it
  std::optional<std::size_t> source;
};

std::vector<Wanted> WantedColumns(const Plan& plan) {
  std::vector<Wanted> columns;
  for (const std::size_t position : plan.chosen) {
    const source::Column& column = plan.column(position);
    columns.push_back({column.name, column.declared,
                       core::Contains(plan.Names(plan.key), column.name), position});
  }
  for (const Constant& constant : plan.constants) {
    columns.push_back({constant.name, constant.type, true, {}});
  }
  if (plan.spec.on_delete == core::OnDelete::kMark) {
    columns.push_back({core::kDeletedAtColumn, {TIMESTAMPTZOID}, true, {}});
  }
  if (plan.spec.mode == Mode::kHistory) {
    for (const std::string& name : plan.spec.period_columns) {
      columns.push_back({name, {TIMESTAMPTZOID}, true, {}});
    }
  }
  return columns;
}

// Constants lead, so that the index also finds a scope's rows.
core::Names PrimaryKey(const Plan& plan) {
  if (plan.key.empty()) return {};
  core::Names names;
  for (const Constant& constant : plan.constants) names.push_back(constant.name);
  for (const std::string& name : plan.Names(plan.key)) names.push_back(name);
  if (plan.spec.mode == Mode::kHistory) names.push_back(plan.spec.period_columns[0]);
  return names;
}

struct Evolution {
  core::Names actions;
  core::Names added;
};

void RefuseChange(const Plan& plan, const std::string& difference) {
  throw Error(sqlstate::kTypeMismatch, "target " + pg::DisplayName(plan.target) + " " + difference,
              "Alter the target, or set on_schema_change => 'evolve'.");
}

void PlanTypeChange(const Plan& plan, const Wanted& wanted, const pg::Attribute& present,
                    bool is_fixed, Evolution& evolution) {
  const source::Column& column = plan.column(*wanted.source);
  if (!pg::HasFields(present.type, column.fields)) {
    throw Error(sqlstate::kTypeMismatch,
                "column " + Quoted(present.name) + " has other fields in the source than type " +
                    present.type.Sql() + " has",
                "Change the target column's type to text, or give that type the source's fields in "
                "their order.");
  }
  const bool may_cut = plan.spec.truncate_text && !wanted.is_required && present.type.IsString();
  const auto wider = may_cut || is_fixed || plan.spec.on_schema_change == OnSchemaChange::kIgnore
                         ? std::nullopt
                         : Widened(present.type, wanted.type);
  if (wider && plan.spec.on_schema_change == OnSchemaChange::kFail) {
    RefuseChange(plan, "has column " + Quoted(present.name) + " as " + present.type.Sql() +
                           ", and the source as " + wanted.type.Sql());
  }
  if (wider) {
    // Without the clause, the column would go back to the default collation.
    const bool has_own_collation = present.collation != present.type.Collation();
    evolution.actions.push_back(
        "ALTER COLUMN " + Identifier(present.name) + " TYPE " + wider->Sql() +
        (has_own_collation
             ? " COLLATE " + std::string(pg::Call(generate_collation_name, present.collation))
             : ""));
  }
  const Conversion possible(present.name, column.type, wider.value_or(present.type), may_cut);
}

void RefuseOwnerlessRows(const Plan& plan, const Wanted& added) {
  const bool is_constant = !added.source && added.type.oid != TIMESTAMPTZOID;
  if (!is_constant || pg::Execute("SELECT FROM " + plan.target.Sql() + " LIMIT 1").processed == 0)
    return;
  throw Error(sqlstate::kWrongState,
              "target " + pg::DisplayName(plan.target) + " has rows, but no column " +
                  Quoted(added.name) + " to tell whose they are",
              "Add and fill that column and put it in the primary key, or drop the table.");
}

Evolution PlanEvolution(const Plan& plan, const pg::Table& table) {
  Evolution evolution;
  const std::vector<Wanted> columns = WantedColumns(plan);
  // Citus cannot alter this column, so each value must fit it.
  const std::string spread_by = pg::DistributionOf(table.oid).value_or(pg::Distribution()).column;
  core::Names names;
  for (const Wanted& wanted : columns) names.push_back(wanted.name);
  for (const Wanted& wanted : columns) {
    if (const pg::Attribute* present = MatchColumn(table, wanted.name, names)) {
      if (wanted.source && !present->generated)
        PlanTypeChange(plan, wanted, *present, present->name == spread_by, evolution);
      if (!wanted.source && wanted.type.oid == TIMESTAMPTZOID &&
          (present->type.Base().oid != TIMESTAMPTZOID || Widened(present->type, wanted.type))) {
        throw Error(sqlstate::kTypeMismatch,
                    "column " + Quoted(present->name) + " of the target is " + present->type.Sql(),
                    "Change its type to timestamptz.");
      }
    } else if (plan.spec.on_schema_change == OnSchemaChange::kEvolve) {
      RefuseOwnerlessRows(plan, wanted);
      evolution.actions.push_back("ADD COLUMN " + Identifier(wanted.name) + " " +
                                  wanted.type.Sql());
      if (wanted.source) evolution.added.push_back(wanted.name);
    } else if (plan.spec.on_schema_change == OnSchemaChange::kFail || wanted.is_required) {
      RefuseChange(plan, "has no column " + Quoted(wanted.name));
    }
  }
  return evolution;
}

void CheckUsable(const Plan& plan, const pg::Table& table) {
  const std::string name = pg::DisplayName(plan.target);
  if (table.kind != RELKIND_RELATION && table.kind != RELKIND_PARTITIONED_TABLE) {
    throw Error(sqlstate::kWrongObjectType, "target " + name + " is not a table",
                "Name a table in the warehouse, or one that does not exist yet.");
  }
  if (plan.reader.relations().contains(table.oid) &&
      (plan.spec.mode == Mode::kFull || plan.spec.source == plan.spec.target)) {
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
  if (plan.spec.mode != Mode::kHistory) return;
  core::Names within = PrimaryKey(plan);
  within.pop_back();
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
  const core::Names key = PrimaryKey(plan);
  core::Names columns;
  for (const Wanted& wanted : WantedColumns(plan)) {
    // Saying NOT NULL now spares the primary key a scan.
    columns.push_back(Identifier(wanted.name) + " " + wanted.type.Sql() +
                      (core::Contains(key, wanted.name) ? " NOT NULL" : ""));
  }
  pg::Execute("CREATE TABLE " + plan.target.Sql() + " (" + core::Join(columns) + ")");
}

void EnforceOneOpenVersion(const Plan& plan) {
  const Target target(plan);
  if (target.enforces_key || !pg::ActsFor(target.table.owner) ||
      target.table.kind != RELKIND_RELATION) {
    return;
  }
  core::Names key;
  for (std::size_t i = plan.key.size(); i < target.match_width; ++i) {
    key.push_back(target.columns[i].name);
  }
  for (std::size_t i = 0; i < plan.key.size(); ++i) key.push_back(target.columns[i].name);
  const std::string spread_by = target.distribution.value_or(pg::Distribution()).column;
  if (!spread_by.empty() && !core::Contains(key, spread_by)) return;  // no shard could check it
  pg::Execute("CREATE UNIQUE INDEX ON " + plan.target.Sql() + " (" + core::IdentifierList(key) +
              ") WHERE " + Identifier(*target.ended_at) + " IS NULL");
}

}  // namespace

void CheckTarget(const Plan& plan) {
  const Oid existing = pg::FindRelation(plan.target);
  if (OidIsValid(existing)) {
    const pg::Table table = pg::DescribeTable(existing, NoLock);
    CheckUsable(plan, table);
    if (plan.spec.cleanup != core::Cleanup::kDrop) PlanEvolution(plan, table);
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

SchemaChange PrepareTarget(const Plan& plan) {
  // Instances of one target run side by side.
  if (!OidIsValid(pg::FindRelation(plan.target))) {
    pg::LockUntilCommit(pg::LockSpace::kCreation, plan.target.Sql(), ExclusiveLock);
  }
  const Oid existing = pg::FindRelation(plan.target);
  if (!OidIsValid(existing)) {
    CheckTarget(plan);
    Create(plan);
    return {true, {}};
  }
  const pg::Table table = pg::DescribeTable(existing, NoLock);
  CheckUsable(plan, table);
  if (PlanEvolution(plan, table).actions.empty()) return {};
  if (!pg::ActsFor(table.owner)) {
    throw Error(
        sqlstate::kNoPrivilege,
        "target " + pg::DisplayName(plan.target) + " needs a change that only its owner can make",
        "Have the owner make it, or set on_schema_change => 'ignore'.",
        "The change is: " + core::Join(PlanEvolution(plan, table).actions) + ".");
  }
  const Evolution evolution = PlanEvolution(plan, pg::DescribeTable(existing, AccessExclusiveLock));
  try {
    pg::AlterColumns("ALTER TABLE " + plan.target.Sql(), evolution.actions);
  } catch (Error& error) {
    if (error.sqlstate.starts_with("42") || error.sqlstate == sqlstate::kDependentObjects) {
      error.hint = core::Trim(error.hint +
                              " To keep the target as it is, set on_schema_change => 'ignore'.");
    }
    throw;
  }
  return {false, evolution.added};
}

void FinishTarget(const Plan& plan, const SchemaChange& change) {
  if (change.created && !plan.key.empty()) {
    pg::Execute("ALTER TABLE " + plan.target.Sql() + " ADD PRIMARY KEY (" +
                core::IdentifierList(PrimaryKey(plan)) + ")");
  } else if (change.created && !plan.constants.empty()) {
    core::Names scope;
    for (const Constant& constant : plan.constants) scope.push_back(constant.name);
    pg::Execute("CREATE INDEX ON " + plan.target.Sql() + " (" + core::IdentifierList(scope) + ")");
  }
  if (plan.spec.mode == Mode::kHistory) EnforceOneOpenVersion(plan);
}

}  // namespace tablesync::sync
