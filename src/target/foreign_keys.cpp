#include "target/foreign_keys.h"

#include "catalog/access.h"

namespace tablesync::target {
namespace {

// Constraints are found through their triggers, which have an index on the table.
constexpr const char* kTriggersOfTable = R"(
  FROM (SELECT relid FROM pg_partition_tree($1::oid::regclass) UNION SELECT $1::oid::regclass) part
  JOIN pg_trigger t ON t.tgrelid = part.relid JOIN pg_constraint c ON c.oid = t.tgconstraint )";

void RefuseReferringRows(const Reference& reference, const std::string& referring,
                         const Target& target, const std::string& doomed,
                         const pg::RowStore* rows) {
  const std::string sql = "SELECT FROM " + referring + " c, " + target.Sql() + " WHERE " +
                          core::AllOf({reference.join, doomed}) + " LIMIT 1";
  const pg::Result found = rows != nullptr       ? target.Execute(sql, *rows)
                           : target.distribution ? pg::Execute(sql)
                                                 : pg::ExecuteJoin(sql, {});
  if (found.processed == 0) return;
  throw core::Error(
      core::sqlstate::kForeignKeyViolation,
      "deleting from " + pg::DisplayName(target.table.name) + " would change rows of " +
          reference.from_name + " that must stay",
      "Make that foreign key ON DELETE NO ACTION DEFERRABLE INITIALLY DEFERRED, or drop it.");
}

// `condition` may use an array of tables as $3.
core::Names DeferredOn(Oid table, const std::string& condition, const std::set<Oid>& tables = {}) {
  core::Names oids;
  for (const Oid oid : tables) oids.push_back(std::to_string(oid));
  return catalog::Query(
             std::string("SELECT DISTINCT format('%s.%I', connamespace::regnamespace, conname)") +
                 kTriggersOfTable +
                 "WHERE condeferred AND has_schema_privilege($2::oid, connamespace, 'USAGE')" +
                 condition,
             {std::to_string(table), std::to_string(GetUserId()), "{" + core::Join(oids) + "}"})
      .Column();
}

}  // namespace

std::vector<Reference> ReferencesTo(Oid table) {
  std::vector<Reference> references;
  const std::string sql = std::string(R"(
      SELECT DISTINCT root::oid, root, confdeltype NOT IN ('a', 'r'),
        (SELECT string_agg(format('c.%I = t.%I', ours.attname, theirs.attname), ' AND ')
         FROM unnest(conkey, confkey) k (referring, referred)
         JOIN pg_attribute ours ON (ours.attrelid, ours.attnum) = (conrelid, referring)
         JOIN pg_attribute theirs ON (theirs.attrelid, theirs.attnum) = (confrelid, referred)))") +
                          kTriggersOfTable +
                          ", coalesce(pg_partition_root(conrelid), conrelid::regclass) root"
                          " WHERE contype = 'f' AND confrelid = part.relid";
  for (const pg::Values& row : catalog::Query(sql, {std::to_string(table)}).rows) {
    references.push_back({.from = static_cast<Oid>(std::stoul(*row[0])),
                          .from_name = *row[1],
                          .join = *row[3],
                          .changes_rows = row[2] == "t"});
  }
  return references;
}

void RefuseCascade(const Reference& reference, const Target& target, const std::string& doomed,
                   const pg::RowStore* rows) {
  if (!reference.changes_rows) return;
  std::string referring = reference.from_name;
  if (reference.from == target.table.oid) {
    if (doomed.empty()) return;
    const std::string survives = rows == nullptr ? "(" + doomed + ") IS NOT TRUE" : "NOT " + doomed;
    referring = "(SELECT * FROM " + target.Sql() + " WHERE " + survives + ")";
  }
  RefuseReferringRows(reference, referring, target, doomed, rows);
}

void RefuseCascadeOfReinsertion(const Target& target, const std::string& condition,
                                const pg::RowStore& rows) {
  // Here the target's own rows must stay too.
  for (const Reference& reference : ReferencesTo(target.table.oid)) {
    if (!reference.changes_rows) continue;
    RefuseReferringRows(reference, reference.from_name, target,
                        "EXISTS (SELECT FROM _sync_rows s WHERE " + condition + ")", &rows);
  }
}

DeferredConstraints::DeferredConstraints(const std::set<Oid>& tables) {
  for (const Oid table : tables) {
    for (const std::string& name : DeferredOn(table, "")) names_.push_back(name);
  }
  // Another role started this run. A trigger that stayed deferred would fire at that role's COMMIT,
  // with its rights and not the job owner's.
  if (!names_.empty() && InSecurityRestrictedOperation()) {
    pg::Execute("SET CONSTRAINTS " + core::Join(names_) + " IMMEDIATE");
  }
}

DeferredConstraints DeferredConstraints::OwnedBy(Oid table, const std::set<Oid>& excepted) {
  DeferredConstraints own({});
  if (InSecurityRestrictedOperation()) return own;  // nothing is deferred then
  own.names_ = DeferredOn(table,
                          " AND conrelid = part.relid AND coalesce(pg_partition_root(confrelid), "
                          "confrelid) <> ALL ($3::oid[])",
                          excepted);
  return own;
}

void DeferredConstraints::CheckNow() const {
  if (names_.empty()) return;
  pg::Execute("SET CONSTRAINTS " + core::Join(names_) + " IMMEDIATE");
  pg::Execute("SET CONSTRAINTS " + core::Join(names_) + " DEFERRED");
}

}  // namespace tablesync::target
