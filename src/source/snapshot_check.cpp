#include "source/snapshot_check.h"

#include "core/dialect.h"

namespace tablesync::source {
namespace {

// Needs `held (relation, since)`. `since` is the xmin of an older snapshot that read the relation,
// if there is one; a catalog row that is newer than that counts as replaced too.
//
// GRANT also replaces a row of pg_class. So that it cannot fail a long run, such a row counts
// only if the file, the name or the number of columns is now another. These functions, unlike the
// query itself, see the latest catalog.
constexpr const char* kDefiningRows = R"(
  known AS (
    SELECT c.oid, since, c.xmin, c.xmax, relname, relkind, relfilenode, relnatts, relnamespace
    FROM held JOIN pg_class c ON c.oid = relation WHERE relkind IN ('r', 'p', 'v', 'm', 'f')),
  defining (name, since, written_by, replaced_by) AS (
    SELECT relname, since, xmin, CASE WHEN xmax::text = '0' THEN NULL
        WHEN relfilenode NOT IN (0, coalesce(pg_relation_filenode(oid), 0))
          OR has_table_privilege(oid, 'SELECT') IS NULL THEN xmax
        WHEN (pg_identify_object('pg_class'::regclass, oid, 0)).identity <>
               format('%s.%I', relnamespace::regnamespace, relname)
          OR has_column_privilege(oid, (relnatts + 1)::int2, 'SELECT') IS NOT NULL THEN xmax END
    FROM known
    UNION ALL
    SELECT nspname, since, n.xmin, CASE WHEN quote_ident(nspname) <> n.oid::regnamespace::text THEN n.xmax END
    FROM known k JOIN pg_namespace n ON n.oid = relnamespace
    UNION ALL
    SELECT relname, since, part.* FROM known k, LATERAL (
      SELECT xmin, xmax FROM pg_attribute WHERE attrelid = k.oid AND attnum > 0
      UNION ALL SELECT xmin, xmax FROM pg_inherits WHERE inhparent = k.oid AND relkind IN ('r', 'p')
      UNION ALL SELECT xmin, xmax FROM pg_rewrite WHERE ev_class = k.oid AND relkind = 'v'
      UNION ALL SELECT e.xmin, e.xmax FROM pg_attribute, pg_type t, pg_enum e
        WHERE attrelid = k.oid AND atttypid >= 16384 AND t.oid = atttypid
          AND enumtypid = ANY (ARRAY[t.oid, typelem, typbasetype]) OFFSET 0) part
    UNION ALL
    SELECT proname, NULL, xmin, xmax FROM pg_proc
    WHERE ((TABLE calls_functions) OR EXISTS (SELECT FROM known WHERE relkind = 'v'))
      AND oid >= 16384 AND prokind = 'f' AND NOT pg_is_other_temp_schema(pronamespace))
  SELECT name::text
  FROM defining, txid_snapshot_xmin(txid_current_snapshot()) oldest,
    LATERAL (SELECT (nullif(replaced_by::text, '0')::int8 - oldest) & 4294967295) after (distance)
  WHERE CASE WHEN distance < 2147483648 THEN txid_status(oldest + distance) = 'committed' END
    OR age(written_by) BETWEEN 0 AND age(since)
  UNION ALL
  SELECT relation::regclass::text FROM held
  WHERE CASE WHEN EXISTS (SELECT FROM pg_class WHERE oid = relation) THEN false
    ELSE has_table_privilege(relation, 'SELECT') IS NOT NULL AND pg_get_indexdef(relation) IS NULL END
  LIMIT 1)";

}  // namespace

std::string SnapshotCheck::Sql() const {
  std::string held = "SELECT relation, NULL::xid FROM locked WHERE pid = pg_backend_pid()";
  if (!wrapped.empty()) {
    core::Names oids;
    for (const Oid oid : wrapped) oids.push_back(std::to_string(oid));
    const std::string list = "'{" + core::Join(oids, ",") + "}'::oid[]";
    // The wrapper keeps one snapshot for our whole transaction, so it may be older than the run.
    held += " UNION ALL SELECT unnest(" + list +
            "), NULL UNION ALL SELECT relation, since FROM locked JOIN (SELECT pid,"
            " CASE WHEN xact_start < now() THEN backend_xmin END AS since" +
            WrapperSessionsSql() + " AND pid IN (SELECT pid FROM locked WHERE relation = ANY (" +
            list + "))) wrapper USING (pid)";
  }
  return std::string("WITH calls_functions AS (SELECT ") + (has_user_sql ? "true" : "false") +
         "), locked AS (SELECT pid, relation FROM pg_locks"
         " WHERE locktype = 'relation' AND granted AND relation >= 16384),"
         " held (relation, since) AS (" +
         held + ")," + kDefiningRows;
}

std::string WrapperSessionsSql() {
  constexpr long kSlackMilliseconds = 1000;
  const long age =
      TimestampDifferenceMilliseconds(GetCurrentTransactionStartTimestamp(), GetCurrentTimestamp());
  return " FROM pg_stat_activity WHERE usename = session_user AND datname = current_database()"
         " AND state = 'idle in transaction' AND backend_xid IS NULL"
         " AND application_name <> 'pg_tablesync' AND xact_start > clock_timestamp() - interval '" +
         std::to_string(age + kSlackMilliseconds) + " ms'";
}

void RefuseReplaced(const std::string& source, const std::string& object) {
  throw core::Error(core::sqlstate::kSerializationFailure,
                    (source.empty() ? "" : "source " + core::Quoted(source) + ": ") +
                        core::Quoted(object) +
                        " was rewritten, replaced or altered after the run took its snapshot",
                    "Nothing has changed. Run the job again, in a new transaction.");
}

}  // namespace tablesync::source
