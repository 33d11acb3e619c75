#include "target/row_security.h"

#include "pg/session.h"

namespace tablesync::target {
namespace {

// The condition for the rows that the command $2 reaches. There is none if the policies' texts
// already show that it reaches all that SELECT does, which saves a scan.
constexpr const char* kReachSql = R"(
    WITH policy AS (
      SELECT polcmd IN ('*', 'r') AS reads, polcmd IN ('*', $2::"char") AS writes,
        polpermissive AS permits, '(' || pg_get_expr(polqual, polrelid) || ')' AS condition
      FROM pg_policy WHERE polrelid = $1::oid AND polqual IS NOT NULL AND EXISTS (
        SELECT FROM unnest(polroles) r WHERE CASE r WHEN 0 THEN true ELSE pg_has_role(r, 'USAGE') END))
    SELECT concat_ws(' AND ',
      '(' || coalesce(string_agg(condition, ' OR ') FILTER (WHERE writes AND permits), 'false') || ')',
      string_agg(condition, ' AND ') FILTER (WHERE writes AND NOT permits))
    FROM policy
    HAVING bool_or(CASE WHEN permits THEN reads AND NOT writes ELSE writes AND NOT reads END))";

void RequireReach(const Target& target, const std::string& command, const char* code) {
  if (pg::Call(check_enable_rls, target.table.oid, InvalidOid, false) != RLS_ENABLED) return;
  const pg::Value reached =
      pg::ExecutePrepared(kReachSql, {std::to_string(target.table.oid), code}).Single();
  if (!reached ||
      pg::Execute("SELECT FROM (SELECT " + core::IdentifierList(target.ConstantNames()) + " FROM " +
                  target.table.name.Sql() + " WHERE (" + *reached + ") IS NOT TRUE) t" +
                  core::Where(target.InScope()) + " LIMIT 1")
              .processed == 0)
    return;
  throw core::Error(
      core::sqlstate::kNoPrivilege,
      "row-level security on target " + pg::DisplayName(target.table.name) + " would make " +
          command + " pass over rows that the job can see",
      "Change its policies, so that the job's owner may " + command + " each of the job's rows.");
}

}  // namespace

std::string UpdateOf(const Target& target) {
  RequireReach(target, "UPDATE", "w");
  return "UPDATE " + target.Sql();
}

std::string DeleteFrom(const Target& target) {
  RequireReach(target, "DELETE", "d");
  return "DELETE FROM " + target.Sql();
}

}  // namespace tablesync::target
