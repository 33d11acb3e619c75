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
constexpr const char* kHorizonSql = R"(,
  stored AS (
    SELECT place, string_agg(token, ' ' ORDER BY part.oid) AS tables, bool_or(is_other) AS has_other
    FROM part, LATERAL (
      SELECT concat_ws(':', c.oid, relfilenode,
               (SELECT string_agg(xmin::text, ':' ORDER BY inhparent) FROM pg_inherits
                WHERE inhrelid = c.oid)),
        relkind <> 'p' AND (relkind <> 'r' OR (SELECT amname FROM pg_am WHERE oid = relam) <> 'heap')
      FROM pg_class c WHERE c.oid = part.oid OFFSET 0) facts (token, is_other)
    GROUP BY place)
  SELECT txid_snapshot_xmin(txid_current_snapshot()), txid_snapshot_xmax(txid_current_snapshot()),
    concat_ws(' ', pg_postmaster_start_time(), pg_stat_get_bgwriter_stat_reset_time(),
              (SELECT oid || ':' || xmin::text FROM pg_database WHERE datname = current_database())),
    tables,
    md5((SELECT string_agg(concat_ws(':', attrelid, attnum, attname, atttypid, atttypmod), ' '
                           ORDER BY attrelid, attnum)
         FROM pg_attribute WHERE attrelid = root.oid AND attnum > 0) ||
        (SELECT coalesce(md5(string_agg(oid || ':' || enumlabel, ' ' ORDER BY oid)), '') FROM pg_enum) ||
        current_setting('lc_monetary')),
    CASE
      WHEN has_other THEN 'the source is not an ordinary table'
      WHEN 'v' IN (SELECT attgenerated FROM pg_attribute WHERE attrelid = root.oid)
        THEN 'the source has a virtual column'
      WHEN version() !~ '^PostgreSQL [^ ]+( [(][^)]*[)])?(,| on )' OR version() ~ 'Database|-YB-'
        OR (SELECT array_agg(attname::text ORDER BY attname) FROM pg_attribute
            WHERE attrelid = root.oid AND attnum < 0) <> '{cmax,cmin,ctid,tableoid,xmax,xmin}'
        OR EXISTS (SELECT FROM pg_class WHERE relnamespace = 'pg_catalog'::regnamespace
                   AND relkind = 'r' AND (oid >= 16384 OR NOT starts_with(relname, 'pg_')))
        THEN 'the source may be distributed'
      ELSE '' END,
    getdatabaseencoding() || hashtext('byte order' COLLATE "C") || hashint8(1),
    has_table_privilege(root.oid, 'SELECT'),
    (SELECT string_agg(id::text, ' ') FROM txid_snapshot_xip(txid_current_snapshot()) id),
    place
  FROM root JOIN stored USING (place))";

}  // namespace

std::vector<Horizon> ReadHorizons(PostgresSession& session, const TableNames& tables) {
  const bool is_too_old = session.version() < 120000;
  std::vector<Horizon> horizons(tables.size(),
                                {.obstacle = is_too_old ? "the source is older than PostgreSQL 12"
                                                        : "the source is not an ordinary table"});
  if (is_too_old) return horizons;
  const std::string own_hashes = pg::Evaluate(
      R"(getdatabaseencoding() || hashtext('byte order' COLLATE "C") || hashint8(1))", {});
  for (const pg::Values& row : session.Query(WithPartitions(tables) + kHorizonSql)) {
    horizons.at(std::stoul(*row[9])) = {
        .obstacle = *row[5],
        .snapshot = core::XidSnapshot::Parse(*row[0], *row[1], row[8].value_or("")),
        .server = *row[2],
        .columns = row[4].value_or(""),
        .tables = *row[3],
        .hashes_like_warehouse = row[6] == own_hashes,
        .may_read_ids = row[7] == "t"};
  }
  return horizons;
}

std::string WrittenSince(int64 xid, const core::Names& new_partitions) {
  // The test that most rows fail comes first.
  std::string is_new = "age(xmin) <= (SELECT age(" +
                       core::Literal(std::to_string(static_cast<uint32>(xid))) +
                       "::xid)) AND age(xmin) >= 0";
  if (new_partitions.empty()) return is_new;
  // As a subquery, the list is not copied for each partition.
  return core::AnyOf({is_new, "tableoid = ANY ((SELECT " +
                                  core::Literal("{" + core::Join(new_partitions) + "}") +
                                  "::oid[])::oid[])"});
}

}  // namespace tablesync::source
