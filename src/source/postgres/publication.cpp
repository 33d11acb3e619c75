#include "source/postgres/publication.h"

#include "source/decoder.h"

namespace tablesync::source {
namespace {

// A table that leaves a publication and returns has new catalog rows, as has one that leaves its
// schema. A transaction that is older than those rows may have written the table unpublished.
// While it is a partition, its changes may go out under its parent's name, and having been one
// leaves new rows in pg_attribute.
constexpr const char* kPublishedSql = R"(,
root AS (
  SELECT c.oid, relispartition FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, given
  WHERE nspname = schema_name AND relname = table_name),
part AS (
  SELECT c.* FROM root, pg_class c
  WHERE c.oid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree(root.oid)) || root.oid)),
above AS (
  SELECT c.oid, relnamespace FROM root, pg_class c
  WHERE c.oid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_ancestors(root.oid)) || root.oid)),
pub AS (SELECT p.*, p.xmin FROM pg_publication p, given WHERE pubname = publication),
entry (id, written_by, includes, is_narrowed) AS (
  SELECT oid, xmin, puballtables, NOT (pubinsert AND pubupdate AND pubdelete) FROM pub
  UNION ALL
  SELECT r.oid, r.xmin, prrelid IN (SELECT oid FROM above), prqual IS NOT NULL OR prattrs IS NOT NULL
  FROM pg_publication_rel r JOIN pub ON pub.oid = prpubid
  WHERE prrelid = ANY (ARRAY(SELECT oid FROM above UNION SELECT oid FROM part))
  UNION ALL
  SELECT n.oid, moved.xmin, true, false
  FROM pg_publication_namespace n JOIN pub ON pub.oid = pnpubid JOIN above ON relnamespace = pnnspid,
    LATERAL (VALUES (n.xmin) UNION ALL SELECT xmin FROM pg_depend
      WHERE classid = 'pg_class'::regclass AND objid = above.oid AND refclassid = 'pg_namespace'::regclass
    ) moved (xmin))
SELECT
  (SELECT string_agg(oid::text, ',') FROM part),
  string_agg(id || ':' || written_by::text, ' ' ORDER BY id, written_by::text),
  bool_or(includes), bool_or(is_narrowed),
  bool_or(age(written_by) BETWEEN 0 AND age((txid_snapshot_xmin(txid_current_snapshot()) & 4294967295)::text::xid)),
  EXISTS (SELECT FROM part WHERE relpersistence <> 'p') OR EXISTS (SELECT FROM root, pub WHERE relispartition AND pubviaroot),
  EXISTS (
    SELECT FROM part, given WHERE relkind = 'r' AND relreplident <> 'f' AND NOT EXISTS (
      SELECT FROM pg_index WHERE indrelid = part.oid AND indimmediate
        AND CASE relreplident WHEN 'i' THEN indisreplident WHEN 'd' THEN indisprimary END
        AND key <@ ARRAY(SELECT attname::text FROM pg_attribute
          WHERE attrelid = part.oid AND attgenerated = '' AND attnum = ANY (indkey[0:indnkeyatts - 1])))),
  current_setting('server_version_num')::int4 >= 180000
    AND EXISTS (SELECT FROM pg_attribute, part WHERE attrelid = part.oid AND attgenerated <> ''),
  EXISTS (SELECT FROM pg_publication_rel
          WHERE prattrs IS NOT NULL AND prrelid = ANY (ARRAY(SELECT oid FROM above UNION SELECT oid FROM part))),
  (SELECT string_agg(a.xmin::text, ',' ORDER BY attnum) FROM pg_attribute a, root, pub
   WHERE pubviaroot AND attrelid = root.oid AND attnum > 0)
FROM entry)";

}  // namespace

Published DescribePublished(RemoteConnection& connection, const std::string& publication,
                            const core::QualifiedName& table, const Columns& key) {
  const Horizon horizon = connection.ReadHorizon(table);
  if (!horizon.obstacle.empty()) throw LogUnusable(horizon.obstacle);
  Published published;
  core::Names literals;
  for (const Column& column : key) {
    if (column.is_money) throw LogUnusable("its key has a column of money");
    literals.push_back(core::Literal(column.remote_name));
    published.table.key.push_back(ToUtf8(column.remote_name));
  }
  const pg::Values row =
      connection
          .Ask("WITH given (schema_name, table_name, publication, key) AS (SELECT " +
               core::Literal(table.schema) + "::name, " + core::Literal(table.name) + "::name, " +
               core::Literal(publication) + "::name, ARRAY[" + core::Join(literals) + "]::text[])" +
               kPublishedSql)
          .at(0);
  const std::string name = pg::DisplayName(table);
  if (row[5] == "t") throw LogUnusable("its changes cannot be published under its own name");
  // The source's updates fail if a replica identity has a column that any of the table's
  // publications leaves out. From version 18 that counts for generated ones too.
  const bool has_generated = row[7] == "t";
  const bool has_column_list = row[8] == "t";
  const std::string alter = "ALTER PUBLICATION " + core::Identifier(publication);
  // This comes before the advice to publish it, which would make the source's updates of such a
  // table fail.
  if (row[6] == "t")
    throw LogUnusable(
        "its replica identity does not have the key",
        has_generated || has_column_list
            ? "Give the job a key within that identity, and without generated columns."
            : "On the source: ALTER TABLE " + name + " REPLICA IDENTITY FULL;");
  if (row[2] != "t")
    throw LogUnusable(
        "it is not in publication " + core::Quoted(publication),
        "On the source: " +
            (has_generated ? alter + " SET (publish_generated_columns = stored); " : "") + alter +
            " ADD TABLE " + name + ";");
  if (row[3] == "t")
    throw LogUnusable("the publication leaves out some of its changes, rows or columns",
                      "Give the source a publication of its own.");
  if (row[4] == "t")
    throw LogUnusable("a transaction that began before it was published is still open",
                      "Try again when that has ended.");
  for (const std::string& oid : core::Split(*row[0], ','))
    published.table.relations.push_back(std::stoul(oid));
  published.digest = *row[1] + " " + horizon.columns + row[9].value_or("");
  published.parts = horizon.tables;
  return published;
}

}  // namespace tablesync::source
