#include "source/postgres/horizon.h"

namespace tablesync::source {
namespace {

// Crash recovery keeps the start time and can hand out an id again, but it resets the statistics. A
// database that is made again from a copy has old rows under old ids, but is a new row of
// pg_database. Likewise a partition that was detached, altered and attached is a new row of
// pg_inherits.
//
// Ids are trusted only on a server that is known to be plain. Those that spread rows over several
// nodes, each with its own ids, have catalogs or system columns that PostgreSQL has not.
constexpr const char* kHorizonSql = R"(
  WITH root AS (
    SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = $1 AND relname = $2),
  part AS (
    SELECT c.* FROM pg_class c
    WHERE c.oid = (TABLE root) OR c.oid IN (SELECT relid FROM pg_partition_tree((TABLE root))))
  SELECT txid_snapshot_xmin(txid_current_snapshot()), txid_snapshot_xmax(txid_current_snapshot()),
    concat_ws(' ', pg_postmaster_start_time(), pg_stat_get_bgwriter_stat_reset_time(),
              (SELECT oid || ':' || xmin::text FROM pg_database WHERE datname = current_database())),
    (SELECT md5(string_agg(concat_ws(':', oid, relfilenode, i.xmin), ' ' ORDER BY oid, inhparent))
     FROM part LEFT JOIN pg_inherits i ON inhrelid = oid),
    md5((SELECT string_agg(concat_ws(':', attrelid, attnum, attname, atttypid, atttypmod), ' '
                           ORDER BY attrelid, attnum)
         FROM pg_attribute WHERE attrelid = (TABLE root) AND attnum > 0) ||
        (SELECT coalesce(string_agg(oid || ':' || enumlabel, ' ' ORDER BY oid), '') FROM pg_enum) ||
        current_setting('lc_monetary')),
    CASE
      WHEN EXISTS (SELECT FROM part LEFT JOIN pg_am am ON am.oid = relam
                   WHERE relkind <> 'p' AND (relkind <> 'r' OR amname <> 'heap'))
        THEN 'the source is not an ordinary table'
      WHEN NOT has_table_privilege((TABLE root), 'SELECT')
        THEN 'the login has only column privileges'
      WHEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = (TABLE root) AND attgenerated = 'v')
        THEN 'the source has a virtual column'
      WHEN version() !~ '^PostgreSQL [^ ]+( [(][^)]*[)])?(,| on )' OR version() ~ 'Database|-YB-'
        OR (SELECT array_agg(attname::text ORDER BY attname) FROM pg_attribute
            WHERE attrelid = (TABLE root) AND attnum < 0) <> '{cmax,cmin,ctid,tableoid,xmax,xmin}'
        OR EXISTS (SELECT FROM pg_class WHERE relnamespace = 'pg_catalog'::regnamespace
                   AND relkind = 'r' AND (oid >= 16384 OR NOT starts_with(relname, 'pg_')))
        THEN 'the source may be distributed'
      ELSE '' END,
    getdatabaseencoding() || hashtext('byte order' COLLATE "C") || hashint8(1))";

}  // namespace

Horizon ReadHorizon(PostgresSession& session, const core::QualifiedName& table) {
  if (session.version() < 120000) return {.obstacle = "the source is older than PostgreSQL 12"};
  const pg::Values row = session.Query(kHorizonSql, {table.schema, table.name}).at(0);
  const pg::Value own_hashes =
      pg::ExecutePrepared(
          R"(SELECT getdatabaseencoding() || hashtext('byte order' COLLATE "C") || hashint8(1))")
          .Single();
  return {.obstacle = *row[5],
          .oldest_running = std::stoll(*row[0]),
          .next = std::stoll(*row[1]),
          .server = *row[2],
          .tables = *row[3],
          .columns = *row[4],
          .hashes_like_warehouse = row[6] == own_hashes};
}

std::string WrittenSince(int64 oldest_running) {
  return "age(xmin) BETWEEN 0 AND (SELECT age(" +
         core::Literal(std::to_string(static_cast<uint32>(oldest_running))) + "::xid))";
}

}  // namespace tablesync::source
