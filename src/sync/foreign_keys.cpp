#include "sync/foreign_keys.h"

#include "catalog/access.h"

namespace tablesync::sync {
namespace {

// Constraints are found through their triggers, which have an index on the table.
constexpr const char* kTriggersOfTable = R"(
  FROM (SELECT relid FROM pg_partition_tree($1::oid::regclass) UNION SELECT $1::oid::regclass) part
  JOIN pg_trigger t ON t.tgrelid = part.relid JOIN pg_constraint c ON c.oid = t.tgconstraint )";

}  // namespace

std::vector<Reference> ReferencesTo(Oid table) {
  std::vector<Reference> references;
  for (const pg::Values& row :
       catalog::Query(
           std::string("SELECT DISTINCT root::oid, root, confdeltype NOT IN ('a', 'r')") +
               kTriggersOfTable +
               ", coalesce(pg_partition_root(conrelid), conrelid::regclass) root"
               " WHERE contype = 'f' AND confrelid = part.relid",
           {std::to_string(table)})
           .rows) {
    references.push_back({static_cast<Oid>(std::stoul(*row[0])), *row[1], row[2] == "t"});
  }
  return references;
}

DeferredConstraints::DeferredConstraints(const std::set<Oid>& tables) {
  for (const Oid table : tables) {
    for (const std::string& name :
         catalog::Query(
             std::string("SELECT DISTINCT format('%s.%I', connamespace::regnamespace, conname)") +
                 kTriggersOfTable +
                 "WHERE condeferred AND has_schema_privilege($2::oid, connamespace, 'USAGE')",
             {std::to_string(table), std::to_string(GetUserId())})
             .Column()) {
      names_.push_back(name);
    }
  }
  // Code that runs for another role must not be left for that role's COMMIT.
  if (!names_.empty() && InSecurityRestrictedOperation()) {
    pg::Execute("SET CONSTRAINTS " + core::Join(names_) + " IMMEDIATE");
  }
}

void DeferredConstraints::CheckNow() const {
  if (names_.empty()) return;
  pg::Execute("SET CONSTRAINTS " + core::Join(names_) + " IMMEDIATE");
  pg::Execute("SET CONSTRAINTS " + core::Join(names_) + " DEFERRED");
}

}  // namespace tablesync::sync
