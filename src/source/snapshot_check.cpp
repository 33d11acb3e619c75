#include "source/snapshot_check.h"

#include "core/dialect.h"

namespace tablesync::source {
namespace {

// The relations that the session has read, as far as the snapshot knows them, and the types of
// their columns with all that those are made of.
constexpr const char* kRelations = R"(
  held AS (
    SELECT relation FROM pg_locks
    WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384),
  known AS (
    SELECT c.oid, c.xmax, relname, relkind, relfilenode, relnatts, relnamespace
    FROM held JOIN pg_class c ON c.oid = relation WHERE relkind IN ('r', 'p', 'v', 'm', 'f')),
  used (relname, type) AS (
    SELECT relname, part.* FROM known k, LATERAL (
      SELECT atttypid FROM pg_attribute WHERE attrelid = k.oid AND atttypid >= 16384 OFFSET 0) part
    UNION
    SELECT relname, part FROM used, LATERAL (
      SELECT part FROM pg_type t, LATERAL (
        VALUES (typelem), (typbasetype)
        UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid
        UNION ALL SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid) p (part)
      WHERE t.oid = type AND part >= 16384 OFFSET 0) parts),)";

// From each function whose row has been touched, up through whatever may call it. A body is only
// text, so one that has the function's name in it is taken for a caller.
constexpr const char* kCallers = R"(
  calls (name, replaced_by, caller, caller_name) AS (
    SELECT proname, xmax::text, oid, proname FROM pg_proc
    WHERE oid >= 16384 AND xmax::text <> '0'
      AND ((TABLE user_sql) <> '' OR EXISTS (SELECT FROM known WHERE relkind = 'v'))
    UNION
    SELECT name, replaced_by, p.oid, proname FROM calls, pg_proc p
    WHERE p.oid >= 16384 AND (strpos(lower(prosrc), lower(caller_name)) > 0 OR p.oid IN (
      SELECT objid FROM pg_depend
      WHERE (classid, refclassid, refobjid) = ('pg_proc'::regclass, 'pg_proc'::regclass, caller)))),)";

// GRANT also replaces a row of pg_class. So that it cannot fail a long run, such a row counts
// only if the file, the name or the number of columns is now another. The functions that tell,
// unlike the query itself, see the latest catalog.
constexpr const char* kDefiningRows = R"(
  defining (name, replaced_by) AS (
    SELECT relname, CASE WHEN xmax::text = '0' THEN NULL
        WHEN relfilenode NOT IN (0, coalesce(pg_relation_filenode(oid), 0))
          OR has_table_privilege(oid, 'SELECT') IS NULL THEN xmax
        WHEN (pg_identify_object('pg_class'::regclass, oid, 0)).identity <>
               format('%s.%I', relnamespace::regnamespace, relname)
          OR has_column_privilege(oid, (relnatts + 1)::int2, 'SELECT') IS NOT NULL THEN xmax END
    FROM known
    UNION ALL
    SELECT nspname, CASE WHEN quote_ident(nspname) <> n.oid::regnamespace::text THEN n.xmax END
    FROM known k JOIN pg_namespace n ON n.oid = relnamespace
    UNION ALL
    SELECT relname, part.* FROM known k, LATERAL (
      SELECT xmax FROM pg_attribute WHERE attrelid = k.oid AND attnum > 0
      UNION ALL SELECT xmax FROM pg_inherits WHERE inhparent = k.oid AND relkind IN ('r', 'p')
      UNION ALL SELECT xmax FROM pg_rewrite WHERE ev_class = k.oid AND relkind = 'v' OFFSET 0) part
    UNION ALL
    SELECT relname, e.xmax FROM used JOIN pg_enum e ON enumtypid = type)";

constexpr const char* kCalledFunctions = R"(
    UNION ALL
    SELECT name, replaced_by::xid FROM calls
    WHERE strpos(lower((TABLE user_sql)), lower(caller_name)) > 0 OR EXISTS (
      SELECT FROM pg_depend WHERE (refclassid, refobjid) = ('pg_proc'::regclass, caller)
        AND (classid IN ('pg_operator'::regclass, 'pg_cast'::regclass) OR classid = 'pg_rewrite'::regclass
             AND objid IN (SELECT r.oid FROM pg_rewrite r JOIN known k ON k.oid = ev_class))))";

// A row's xmax has no epoch, so it is placed by its distance from the snapshot's oldest
// transaction. The second part finds the relations that the snapshot does not know at all, other
// than indexes.
constexpr const char* kReplaced = R"(
  SELECT name::text
  FROM defining, txid_snapshot_xmin(txid_current_snapshot()) oldest,
    LATERAL (SELECT (nullif(replaced_by::text, '0')::int8 - oldest) & 4294967295) after (distance)
  WHERE CASE WHEN distance < 2147483648 THEN txid_status(oldest + distance) = 'committed' END
  UNION ALL
  SELECT relation::regclass::text FROM held
  WHERE CASE WHEN EXISTS (SELECT FROM pg_class WHERE oid = relation) THEN false
    ELSE has_table_privilege(relation, 'SELECT') IS NOT NULL AND pg_get_indexdef(relation) IS NULL END
  LIMIT 1)";

}  // namespace

std::string SnapshotCheck::Sql() const {
  return "WITH RECURSIVE user_sql AS (SELECT " + core::Literal(user_sql) + "::text)," + kRelations +
         (may_list_functions ? kCallers : "") + kDefiningRows +
         (may_list_functions ? kCalledFunctions : "") + ")" + kReplaced;
}

void RefuseReplaced(const std::string& source, const std::string& object) {
  throw core::Error(core::sqlstate::kSerializationFailure,
                    (source.empty() ? "" : "source " + core::Quoted(source) + ": ") +
                        core::Quoted(object) +
                        " was rewritten, replaced or altered after the run took its snapshot",
                    "Nothing has changed. Run the job again, in a new transaction.");
}

}  // namespace tablesync::source
