#include "catalog/owners.h"

namespace tablesync::catalog {

void RememberOwner(const std::string& name) {
  Query(R"(
      INSERT INTO tablesync.role SELECT rolname, oid FROM pg_roles
      WHERE rolname = $1 AND NOT EXISTS (SELECT FROM tablesync.role WHERE name = $1 AND id = oid))",
        {name});
}

void FollowRenamedRoles(Waiting waiting) {
  const std::string lock =
      "SELECT FROM tablesync.role WHERE name <> pg_get_userbyid(id) AND id IN (SELECT oid FROM "
      "pg_roles) FOR UPDATE";
  if (Query(lock + (waiting == Waiting::kSkip ? " SKIP LOCKED" : "")).processed == 0) return;
  const std::string renaming =
      " SET owner = new_name FROM tablesync.renamed_role WHERE owner = stored_name";
  Query("UPDATE tablesync.definition" + renaming);
  Query("UPDATE tablesync.table_setting" + renaming);
  // A worker may be about to replace a record that says `running`.
  Query("UPDATE tablesync.run" + renaming + " AND status <> 'running'");
  Query(
      "UPDATE tablesync.role SET name = rolname FROM pg_roles WHERE oid = id AND name <> rolname");
}

void HandOverRuns(const std::string& job, const std::string& owner) {
  Query(R"(
      UPDATE tablesync.run SET owner = $2
      WHERE job = $1 AND started_at >= (SELECT defined_at FROM tablesync.definition WHERE name = $1))",
        {job, owner});
}

}  // namespace tablesync::catalog
