#include "source/relation_facts.h"

namespace tablesync::source {
namespace {

constexpr const char* kRelation =
    " FROM (SELECT r.oid, r.reltype, r.relkind, r.relfilenode FROM pg_class r"
    " JOIN pg_namespace n ON n.oid = r.relnamespace "
    " WHERE nspname = given.schema_name::name AND relname = given.table_name::name) c";

}  // namespace

// A restore can give a table its old OID and other column numbers, but hardly its old xmin too.
const char* const kIdentityAndStorageSql = R"(
  c.oid || ':' || (SELECT t.xmin::text FROM pg_type t WHERE t.oid = c.reltype),
  CASE c.relkind WHEN 'p' THEN (
    SELECT coalesce(sum(p.relfilenode::int8), 0) FROM pg_inherits JOIN pg_class p ON p.oid = inhrelid
    WHERE inhparent = c.oid) ELSE c.relfilenode::int8 END)";

void ReadIdentity(const AskAbout& ask, Shape& shape) {
  const std::vector<pg::Values> rows = ask(
      std::string("SELECT attnum, a.xmin, ") + kIdentityAndStorageSql + kRelation +
      " JOIN pg_attribute a ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY 1");
  if (rows.empty() || rows.size() != shape.columns.size()) return;  // under an older snapshot
  shape.identity = rows[0][2].value_or("");
  shape.storage = *rows[0][3];
  for (std::size_t i = 0; i < rows.size(); ++i) {
    shape.columns[i].number = std::stoi(*rows[i][0]);
    shape.columns[i].revision = *rows[i][1];
  }
}

Comments ReadComments(const AskAbout& ask) {
  Comments comments;
  for (const pg::Values& row : ask(std::string("SELECT attname, description") + kRelation + R"(
      JOIN pg_description ON objoid = c.oid AND classoid = 'pg_class'::regclass
      LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum = objsubid)")) {
    comments[row[0].value_or("")] = *row[1];
  }
  return comments;
}

Indexes ReadIndexes(const AskAbout& ask) {
  return CollectIndexes(ask(std::string("SELECT indexrelid, attname") + kRelation + R"(
      JOIN pg_index ON indrelid = c.oid AND indisvalid AND indexprs IS NULL AND indpred IS NULL
      JOIN pg_class i ON i.oid = indexrelid JOIN pg_am ON pg_am.oid = i.relam AND amname = 'btree'
      CROSS JOIN unnest(indkey) WITH ORDINALITY k (number, place)
      JOIN pg_attribute ON attrelid = c.oid AND attnum = number
      WHERE place <= indnkeyatts ORDER BY indexrelid, place)"));
}

Indexes CollectIndexes(const std::vector<pg::Values>& rows) {
  Indexes indexes;
  pg::Value index;
  for (const pg::Values& row : rows) {
    if (row[0] != index) indexes.emplace_back();
    index = row[0];
    indexes.back().push_back(row[1].value_or(""));
  }
  return indexes;
}

}  // namespace tablesync::source
