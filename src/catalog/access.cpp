#include "catalog/access.h"

#include "pg/compat.h"
#include "pg/session.h"

namespace tablesync::catalog {
namespace {

int running_queries = 0;

struct RunningQuery : pg::NonCopyable {
  RunningQuery() { ++running_queries; }
  ~RunningQuery() { --running_queries; }
};

Oid Schema() { return pg::Call(get_namespace_oid, "tablesync", false); }

}  // namespace

pg::Result Query(const std::string& sql, const pg::Values& parameters) {
  const Oid schema = Schema();
  const pg::RoleSwitch owner(pg::Guard([&] {
    return GetSysCacheOid1(NAMESPACEOID, Anum_pg_namespace_nspowner, ObjectIdGetDatum(schema));
  }));
  // A plan is kept for the session, and one that scans a table that was small would stay too.
  const pg::Settings pinned({{"search_path", "pg_catalog, pg_temp"},
                             {"enable_seqscan", "off"},
                             {"jit", "off"},
                             {"DateStyle", "ISO, MDY"},
                             {"IntervalStyle", "postgres"}});
  const RunningQuery running;
  return pg::ExecutePrepared(sql, parameters);
}

bool IsInQuery() { return running_queries > 0; }

bool HasUsage() { return pg::Call(pg::compat::MayUseSchema, Schema(), GetUserId(), ACL_USAGE); }

void RequireUsage() {
  if (HasUsage()) return;
  throw core::Error(core::sqlstate::kNoPrivilege, "permission denied to use pg_tablesync",
                    "The role needs GRANT USAGE ON SCHEMA tablesync.");
}

bool ActsForOwner(const std::string& owner) {
  const Oid role = pg::FindRole(owner);
  return OidIsValid(role) ? pg::ActsFor(role) : pg::Call(superuser);
}

bool MayMonitor(const std::string& owner) {
  return pg::ActsFor(ROLE_PG_MONITOR) || ActsForOwner(owner);
}

std::optional<TimestampTz> ToTime(const pg::Value& text) {
  if (!text) return std::nullopt;
  return DatumGetTimestampTz(pg::Type{TIMESTAMPTZOID}.FromText(*text));
}

pg::Value FromTime(std::optional<TimestampTz> time) {
  return time ? pg::TimeText(*time) : pg::Value();
}

std::string ServerTimeZone() {
  return Query(R"(
      SELECT coalesce(
        (SELECT substr(setting, length('TimeZone=') + 1)
         FROM pg_db_role_setting, unnest(setconfig) setting
         WHERE setrole = 0 AND setting LIKE 'TimeZone=%'
           AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
         ORDER BY setdatabase DESC LIMIT 1),
        (SELECT setting FROM pg_file_settings WHERE lower(name) = 'timezone' AND error IS NULL
         ORDER BY seqno DESC LIMIT 1),
        (SELECT reset_val FROM pg_settings WHERE name = 'TimeZone')))")
      .Single()
      .value_or("UTC");
}

}  // namespace tablesync::catalog
