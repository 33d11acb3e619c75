#include "source/postgres/catalog.h"

#include "source/postgres/types.h"
#include "source/relation_facts.h"

namespace tablesync::source {
namespace {

// OFFSET keeps the planner from a join that reads a whole catalog.
constexpr const char* kPartsSql = R"(),
  root AS (
    SELECT place, c.* FROM given, LATERAL (
      SELECT c.oid, relkind FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      WHERE nspname = schema_name::name AND relname = table_name::name OFFSET 0) c),
  part (place, oid, relkind) AS (
    TABLE root
    UNION ALL
    SELECT place, child.* FROM part, LATERAL (
      SELECT inhrelid, (SELECT relkind FROM pg_class WHERE oid = inhrelid) FROM pg_inherits
      WHERE inhparent = part.oid OFFSET 0) child
    WHERE part.relkind = 'p'))";

constexpr const char* kColumnsSql = R"(,
  counted AS (
    SELECT place, count(*) AS relations,
      sum((SELECT count(*) FROM pg_index WHERE indrelid = part.oid)) AS indexes
    FROM part GROUP BY place)
  SELECT c.oid, reltuples, relkind = 'r' AND relhassubclass,
    attname, atttypid, atttypmod, attnotnull AND relkind <> 'f', relkind,
    attnum, a.xmin, has_column_privilege(c.oid, attnum, 'SELECT'),
    (SELECT md5(string_agg(enumlabel, ' ' ORDER BY oid)) FROM pg_enum WHERE enumtypid = atttypid),
    identity, storage, may_lock, relations, indexes, place
  FROM (SELECT place, oid AS id FROM root) root JOIN counted USING (place),
    LATERAL (
      SELECT )";

constexpr const char* kOfEachTableSql = R"(,
        has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
          AND NOT row_security_active(c.oid),
        c.oid, reltuples, relkind, relhassubclass
      FROM pg_class c WHERE c.oid = id OFFSET 0) c (identity, storage, may_lock)
    LEFT JOIN LATERAL (
      SELECT *, xmin FROM pg_attribute
      WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped OFFSET 0) a ON true
  ORDER BY place, attnum)";

// The types are still the source's.
PostgresTable TableOf(const std::vector<pg::Values>& rows) {
  const pg::Values& first = rows[0];
  Shape shape{.identity = first[12].value_or(""), .storage = *first[13]};
  shape.row_estimate = std::stod(*first[1]);
  shape.keys_hold = first[2] == "f";
  shape.is_one_heap = shape.keys_hold && first[7] == "r";
  shape.is_partitioned = first[7] == "p";
  for (const pg::Values& row : rows) {
    if (!row[3]) continue;
    shape.storage += row[11].value_or("");  // renaming an enum's label changes values too
    const pg::Type type{static_cast<Oid>(std::stoul(*row[4])), std::stoi(*row[5])};
    shape.columns.push_back({.name = *row[3],
                             .remote_name = *row[3],
                             .type = type,
                             .not_null = row[6] == "t",
                             .is_readable = row[10] == "t",
                             .number = std::stoi(*row[8]),
                             .revision = *row[9] + row[11].value_or("")});
  }
  return {.shape = std::move(shape),
          .may_lock = first[14] == "t",
          .relations = std::stoll(*first[15]),
          .indexes = std::stoll(*first[16])};
}

}  // namespace

std::string WithPartitions(const TableNames& tables) {
  core::Names rows;
  for (const core::QualifiedName& table : tables) {
    rows.push_back("(" + std::to_string(rows.size()) + ", " + core::Literal(table.schema) + ", " +
                   core::Literal(table.name) + ")");
  }
  return "WITH RECURSIVE given (place, schema_name, table_name) AS (VALUES " + core::Join(rows) +
         kPartsSql;
}

std::vector<std::optional<PostgresTable>> DescribeTables(PostgresSession& session,
                                                         const TableNames& tables) {
  std::vector<std::optional<PostgresTable>> described;
  core::Names oids;
  for (const std::vector<pg::Values>& rows :
       RowsByTable(session.Query(WithPartitions(tables) + kColumnsSql + kIdentityAndStorageSql +
                                 kOfEachTableSql),
                   tables.size())) {
    described.push_back(rows.empty() ? std::nullopt : std::optional(TableOf(rows)));
    oids.push_back(rows.empty() ? "0" : *rows[0][0]);
  }
  const auto keys = RowsByTable(
      session.Query(pg::UniqueKeysSql("$1::oid[]"), {"{" + core::Join(oids) + "}"}), tables.size());
  std::vector<Column*> columns;
  for (std::size_t i = 0; i < tables.size(); ++i) {
    if (!described[i]) continue;
    described[i]->shape.keys = pg::CollectKeys(keys[i]);
    for (Column& column : described[i]->shape.columns) columns.push_back(&column);
  }
  MapTypes(session, columns);
  return described;
}

}  // namespace tablesync::source
