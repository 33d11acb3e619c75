// The SQL fragments of a Target, and how statements made of them are run.
#include "pg/session.h"
#include "target/target.h"

namespace tablesync::target {

using core::Identifier;

core::Names StagedColumns(const Positions& positions) {
  core::Names values;
  for (const std::size_t position : positions) values.push_back(Staged(position));
  return values;
}

std::string RowText(const core::Names& values) { return "ROW(" + core::Join(values) + ")::text"; }

std::string NumberedCopies(const core::Names& values) {
  return RowText(values) + " AS _sync_content, row_number() OVER (PARTITION BY " + RowText(values) +
         ") AS _sync_copy";
}

std::string Target::Column(std::size_t position) const {
  return "t." + Identifier(columns[position].name);
}

core::Names Target::Columns(const Positions& positions) const {
  core::Names values;
  for (const std::size_t position : positions) values.push_back(Column(position));
  return values;
}

std::string Target::HasConstant(std::size_t position) const {
  return Column(position) + " " + columns[position].type.EqualsSql() + " " +
         core::Literal(columns[position].mapped->constant);
}

std::string Target::InScope() const {
  core::Names terms;
  for (std::size_t i = key_width; i < first_value; ++i) terms.push_back(HasConstant(i));
  return core::AllOf(terms);
}

std::string Target::IsOpen() const {
  return ended_at ? "t." + Identifier(*ended_at) + " IS NULL" : "";
}

std::string Target::OpenPredicate() const {
  return "(" + std::string(pg::Call(quote_identifier, ended_at->c_str())) + " IS NULL)";
}

std::string Target::Live() const { return core::AllOf({InScope(), IsOpen()}); }

// Constants are matched with the store's columns, not with literals. For a literal that its
// statistics do not know yet, the planner expects one row, and would scan the store for each.
std::string Target::KeysMatch() const {
  core::Names terms;
  for (std::size_t i = 0; i < match_width; ++i) {
    terms.push_back(Column(i) + " " + columns[i].type.EqualsSql() + " " + Staged(i));
  }
  return core::AllOf(terms);
}

std::string Target::LacksKey() const {
  return "NOT ROW(" + core::Join(Columns(FirstPositions(key_width))) + ") IS NOT NULL";
}

std::string Target::StagedKeysMatch() const {
  core::Names terms;
  for (std::size_t i = 0; i < match_width; ++i) {
    const Oid collation = columns[i].collation;
    terms.push_back("o." + pg::StoreColumn(i) + " " + columns[i].type.EqualsSql() + " " +
                    Staged(i));
    if (OidIsValid(collation)) {
      terms.back().append(" COLLATE ").append(pg::Call(generate_collation_name, collation));
    }
  }
  return core::AllOf(terms);
}

// By stored image, which works for every type and tells 1.0 from 1.00. That builds two rows, so
// the columns whose equality says as much are tried first.
std::string Target::Differs(const Positions& positions) const {
  constexpr std::array<Oid, 8> kEqualByImage{BOOLOID, INT2OID,      INT4OID,        INT8OID,
                                             DATEOID, TIMESTAMPOID, TIMESTAMPTZOID, UUIDOID};
  core::Names tests;
  Positions others;
  for (const std::size_t position : positions) {
    const Oid type = columns[position].type.oid;
    const bool is_text = type == TEXTOID || type == VARCHAROID;
    if (is_text || std::count(kEqualByImage.begin(), kEqualByImage.end(), type) > 0) {
      // The server has no equality for varchar itself, so a user's would be found.
      const std::string cast = is_text ? "::pg_catalog.text COLLATE pg_catalog.\"C\"" : "";
      tests.push_back(Column(position) + cast + " IS DISTINCT FROM " + Staged(position) + cast);
    } else {
      others.push_back(position);
    }
  }
  if (!others.empty()) {
    tests.push_back("pg_catalog.record_image_ne(ROW(" + core::Join(Columns(others)) + "), ROW(" +
                    core::Join(StagedColumns(others)) + "))");
  }
  return tests.empty() ? "false" : "(" + core::Join(tests, " OR ") + ")";
}

std::string Target::Lacks(const std::string& condition) const {
  if (!distribution) return "NOT EXISTS (SELECT FROM " + Sql() + " WHERE " + condition + ")";
  // A row that one shard lacks may be in another. So the rows that match are collected from all
  // shards first, which OFFSET forces.
  return "NOT EXISTS (SELECT FROM (SELECT " +
         core::Join(StagedColumns(FirstPositions(match_width))) + " FROM " + Sql() +
         ", _sync_rows s WHERE " + condition + " OFFSET 0) o WHERE " + StagedKeysMatch() + ")";
}

std::string Target::Same(const Positions& positions) const {
  Positions hashed = positions;
  std::erase_if(hashed, [&](std::size_t position) {
    const pg::Attribute& column = columns[position];
    return !column.type.IsHashable() || column.collation != column.type.Collation();
  });
  const auto hash = [](const core::Names& values) {
    return "pg_catalog.hash_record(ROW(" + core::Join(values) + "))";
  };
  // Without an equality, a join would try each pair of rows.
  return hash(Columns(hashed)) + " = " + hash(StagedColumns(hashed)) + " AND NOT " +
         Differs(positions);
}

std::string Target::IsAbsentRow(const pg::RowStore& absent) const {
  if (FindsRowsByContent()) return core::AllOf({Same(FirstPositions(columns.size())), IsOpen()});
  // A comparison adds each row's place after its key, unless the target enforces the key.
  if (absent.types().size() == match_width) return core::AllOf({KeysMatch(), IsOpen()});
  return "t.tableoid = " + Staged(match_width) + " AND t.ctid = " + Staged(match_width + 1);
}

pg::Result Target::Execute(const std::string& sql, const pg::RowStore& rows,
                           pg::Joins joins) const {
  if (!distribution) return pg::ExecuteJoin(sql, {{"_sync_rows", &rows}}, joins);
  return pg::Execute(pg::LentRows(rows).Into(sql, "_sync_rows"));
}

int64 Target::Insert(const std::string& insert, const pg::RowStore& rows, pg::Joins joins,
                     const std::string& with) const {
  if (!distribution) return Execute(with + insert, rows, joins).processed;
  // Without RETURNING, Citus uses COPY, and loses the SQLSTATE of a row that a shard refuses.
  return Execute((with.empty() ? "WITH" : with + ",") + " _sync_added AS (" + insert +
                     " RETURNING 1) SELECT count(*) FROM _sync_added",
                 rows, joins)
      .Number();
}

void Target::ForEach(const std::string& sql, const pg::RowStore& rows,
                     const std::function<void(const pg::Row&)>& visit, pg::Joins joins) const {
  std::optional<pg::LentRows> lent;
  const pg::Stream found = distribution ? pg::Select(lent.emplace(rows).Into(sql, "_sync_rows"))
                                        : pg::Select(sql, {{"_sync_rows", &rows}}, nullptr, joins);
  while (const pg::Row* row = found->Next()) visit(*row);
}

bool Target::IsLookupCheaper(const pg::RowStore& rows) const {
  constexpr int64 kRowsScannedPerLookup = 30;
  return enforces_key && !distribution &&
         static_cast<double>(rows.size() * kRowsScannedPerLookup) < table.row_estimate;
}

bool Target::IsOneHeap() const {
  if (table.kind != RELKIND_RELATION || table.has_children || distribution || !InScope().empty() ||
      !pg::MayAccess(table, ACL_SELECT, {}) ||
      pg::Call(check_enable_rls, table.oid, InvalidOid, false) == RLS_ENABLED)
    return false;
  Relation relation = pg::Call(table_open, table.oid, AccessShareLock);
  const bool is_heap =
      relation->rd_tableam == GetHeapamTableAmRoutine() && !relation->rd_rel->relhassubclass;
  pg::Call(table_close, relation, NoLock);
  return is_heap;
}

AttrNumber Target::EndedAtNumber() const {
  return ended_at ? pg::Call(get_attnum, table.oid, ended_at->c_str()) : AttrNumber{0};
}

bool Target::HasRows() const { return HasRowsWhere(InScope()); }

bool Target::HasLiveRows() const { return HasRowsWhere(Live()); }

bool Target::HasRowsWhere(const std::string& condition) const {
  // For the sake of the LIMIT the planner would start a scan, which may not meet such a row for
  // long.
  const pg::Settings by_index(enforces_key && !policy.KeepsVersions()
                                  ? core::Options{{"enable_seqscan", "off"}}
                                  : core::Options());
  return pg::Execute("SELECT FROM " + Sql() + core::Where(condition) + " LIMIT 1").processed > 0;
}

int64 Target::CountLive() const {
  return pg::Execute("SELECT count(*) FROM " + Sql() + core::Where(Live())).Number();
}

}  // namespace tablesync::target
