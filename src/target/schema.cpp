#include "target/schema.h"

#include "pg/compat.h"
#include "pg/composite.h"
#include "pg/session.h"
#include "target/conversion.h"
#include "target/widening.h"

namespace tablesync::target {
namespace {

using core::Error;
using core::Identifier;
using core::OnSchemaChange;
using core::Quoted;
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

// Constants lead, so that the index also finds a scope's rows.
core::Names PrimaryKey(const Plan& plan) {
  if (plan.key.empty()) return {};
  core::Names names = NamesWith(plan, {Role::kConstant, Role::kKey});
  if (plan.policy().KeepsVersions()) names.push_back(plan.spec.period_columns[0]);
  return names;
}

struct Evolution {
  core::Names actions;
  core::Names to_fill;
};

void RefuseChange(const Plan& plan, const std::string& difference) {
  throw Error(sqlstate::kTypeMismatch, "target " + pg::DisplayName(plan.target) + " " + difference,
              "Alter the target, or set on_schema_change => 'evolve'.");
}

void PlanTypeChange(const Plan& plan, const MappedColumn& wanted, const pg::Attribute& present,
                    bool is_fixed, Evolution& evolution) {
  if (!pg::HasFields(present.type, wanted.incoming_fields)) {
    throw Error(sqlstate::kTypeMismatch,
                "column " + Quoted(present.name) + " has other fields in the source than type " +
                    present.type.Sql() + " has",
                "Change the target column's type to text, or give that type the source's fields in "
                "their order.");
  }
  const bool may_cut =
      plan.spec.truncate_text && wanted.role != Role::kKey && present.type.IsString();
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
  CheckConvertible(present.name, wanted.incoming_type, wider.value_or(present.type));
}

void RefuseOwnerlessRows(const Plan& plan, const MappedColumn& added) {
  if (added.role != Role::kConstant ||
      pg::Execute("SELECT FROM " + plan.target.Sql() + " LIMIT 1").processed == 0)
    return;
  throw Error(sqlstate::kWrongState,
              "target " + pg::DisplayName(plan.target) + " has rows, but no column " +
                  Quoted(added.name) + " to tell whose they are",
              "Add and fill that column and put it in the primary key, or drop the table.");
}

Evolution PlanEvolution(const Plan& plan, const pg::Table& table) {
  Evolution evolution;
  // Citus cannot alter this column, so each value must fit it.
  const std::string distribution_column =
      pg::DistributionOf(table.oid).value_or(pg::Distribution()).column;
  for (const MappedColumn& wanted : plan.map.columns()) {
    if (wanted.role == Role::kOldMark) continue;
    if (const pg::Attribute* present = plan.map.Match(wanted, table)) {
      if (wanted.source && !present->generated)
        PlanTypeChange(plan, wanted, *present, present->name == distribution_column, evolution);
      if (!wanted.timed_on.empty() &&
          (present->type.Base().oid != TIMESTAMPTZOID || Widened(present->type, wanted.type))) {
        throw Error(sqlstate::kTypeMismatch,
                    "column " + Quoted(present->name) + " of the target is " + present->type.Sql(),
                    "Change its type to timestamptz.");
      }
    } else if (plan.spec.on_schema_change == OnSchemaChange::kEvolve) {
      RefuseOwnerlessRows(plan, wanted);
      evolution.actions.push_back("ADD COLUMN " + Identifier(wanted.name) + " " +
                                  wanted.type.Sql());
      if (wanted.source) evolution.to_fill.push_back(wanted.name);
    } else if (plan.spec.on_schema_change == OnSchemaChange::kFail || wanted.role != Role::kValue) {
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
  const core::Names key = PrimaryKey(plan);
  core::Names columns;
  for (const MappedColumn& wanted : plan.map.columns()) {
    if (wanted.role == Role::kOldMark) continue;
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
  const std::string distribution_column = target.distribution.value_or(pg::Distribution()).column;
  if (!distribution_column.empty() && !core::Contains(key, distribution_column))
    return;  // no shard could check it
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

int64 DropTarget(const Plan& plan) {
  if (!OidIsValid(pg::FindRelation(plan.target))) return 0;
  CheckTarget(plan);
  const int64 rows = pg::Execute("SELECT count(*) FROM " + plan.target.Sql()).Number();
  pg::Drop("TABLE", plan.target.Sql(),
           "Use cleanup => 'truncate' or 'delete', which keep the table.");
  return rows;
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
    return {.created = true};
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
  return {.to_fill = evolution.to_fill};
}

void BuildIndexes(const Plan& plan, const SchemaChange& change) {
  if (change.created && !plan.key.empty()) {
    pg::Execute("ALTER TABLE " + plan.target.Sql() + " ADD PRIMARY KEY (" +
                core::IdentifierList(PrimaryKey(plan)) + ")");
  } else if (change.created && !plan.constants.empty()) {
    pg::Execute("CREATE INDEX ON " + plan.target.Sql() + " (" +
                core::IdentifierList(NamesWith(plan, {Role::kConstant})) + ")");
  }
  if (plan.policy().KeepsVersions()) EnforceOneOpenVersion(plan);
}

}  // namespace tablesync::target
