#include "pg/relation.h"

#include "pg/lock_watch.h"
#include "pg/spi.h"

namespace tablesync::pg {

using core::Error;
namespace sqlstate = core::sqlstate;

namespace {

// The relation whose name differs from this one only in letter case.
std::optional<std::string> CaseVariant(const core::QualifiedName& name) {
  return ExecutePrepared(R"(
      SELECT pg_catalog.format('%I.%I', n.nspname, c.relname)
      FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
      WHERE pg_catalog.lower(n.nspname COLLATE "default") = pg_catalog.lower($1)
        AND pg_catalog.lower(c.relname COLLATE "default") = pg_catalog.lower($2)
      ORDER BY 1 LIMIT 1)",
                         {name.schema, name.name})
      .Single();
}

}  // namespace

std::string UniqueKeysSql(const std::string& tables) {
  return R"(
  SELECT i.indexrelid, a.attname, i.indisprimary, a.attnotnull,
    pg_catalog.pg_get_expr(i.indpred, i.indrelid), given.place - 1
  FROM pg_catalog.unnest()" +
         tables + R"() WITH ORDINALITY given (id, place)
  CROSS JOIN LATERAL (SELECT * FROM pg_catalog.pg_index WHERE indrelid = given.id OFFSET 0) i
  CROSS JOIN pg_catalog.unnest(i.indkey) WITH ORDINALITY k (attnum, place)
  CROSS JOIN LATERAL (
    SELECT attname, attnotnull FROM pg_catalog.pg_attribute
    WHERE attrelid = i.indrelid AND attnum = k.attnum OFFSET 0) a
  WHERE i.indisunique AND i.indisvalid AND i.indexprs IS NULL AND k.place <= i.indnkeyatts
  ORDER BY i.indisprimary DESC, i.indnkeyatts, i.indexrelid, k.place)";
}

core::Names Table::ColumnNames() const {
  core::Names names;
  for (const Attribute& attribute : attributes) names.push_back(attribute.name);
  return names;
}

Table DescribeTable(Oid oid, LOCKMODE lock) {
  if (lock == AccessExclusiveLock) LockExclusively(oid);
  const bool keep_lock = lock != NoLock;
  Relation relation = Call(relation_open, oid, keep_lock ? lock : AccessShareLock);
  const Form_pg_class form = relation->rd_rel;
  Table table{oid,
              {Call(get_namespace_name, form->relnamespace), NameStr(form->relname)},
              form->relkind,
              form->relowner,
              form->reltuples,
              form->relhassubclass,
              {}};
  for (int i = 0; i < relation->rd_att->natts; ++i) {
    const auto* column = TupleDescAttr(relation->rd_att, i);
    if (column->attisdropped) continue;
    table.attributes.push_back({NameStr(column->attname),
                                {column->atttypid, column->atttypmod},
                                column->attnum,
                                column->attcollation,
                                column->attnotnull,
                                column->attgenerated != '\0',
                                column->attidentity == ATTRIBUTE_IDENTITY_ALWAYS});
  }
  Call(relation_close, relation, keep_lock ? NoLock : AccessShareLock);
  return table;
}

Table PeekAtColumns(Oid oid) {
  Table table{.oid = oid};
  for (AttrNumber number = 1;; ++number) {
    HeapTuple tuple = Call(SearchSysCache2, ATTNUM, ObjectIdGetDatum(oid), Int16GetDatum(number));
    if (tuple == nullptr) return table;
    const FormData_pg_attribute* column = reinterpret_cast<Form_pg_attribute>(GETSTRUCT(tuple));
    if (!column->attisdropped) {
      table.attributes.push_back(
          {NameStr(column->attname), {column->atttypid}, number, column->attcollation});
    }
    Call(ReleaseSysCache, tuple);
  }
}

std::vector<UniqueKey> CollectKeys(const std::vector<Values>& rows) {
  std::vector<UniqueKey> keys;
  Value index;
  for (const Values& row : rows) {
    if (row[0] != index) keys.push_back({{}, row[2] == "t", true, row[4].value_or("")});
    index = row[0];
    keys.back().columns.push_back(row[1].value_or(""));
    keys.back().not_null &= row[3] == "t";
  }
  return keys;
}

std::vector<UniqueKey> UniqueKeys(Oid table) {
  return CollectKeys(
      ExecutePrepared(UniqueKeysSql("ARRAY[$1::pg_catalog.oid]"), {std::to_string(table)}).rows);
}

core::Names IdentifyingKey(const std::vector<UniqueKey>& keys) {
  for (const UniqueKey& key : keys) {
    if (key.not_null && key.predicate.empty()) return key.columns;
  }
  return {};
}

core::Names SplitName(const std::string& text) {
  // Unlike the parser's own splitter, parse_ident does not cut long names short.
  core::Names parts =
      ExecutePrepared("SELECT pg_catalog.unnest(pg_catalog.parse_ident($1))", {text}).Column();
  for (const std::string& part : parts) CheckNameLength(part, "name");
  return parts;
}

core::QualifiedName ResolveName(const std::string& text) {
  core::Names parts;
  try {
    parts = SplitName(text);
  } catch (Error& error) {
    if (error.sqlstate != sqlstate::kInvalidParameter) throw;
    throw Error(sqlstate::kInvalidParameter, "invalid relation name: " + text,
                "Write schema.table, with double quotes around a part that has blanks or signs.");
  }
  if (parts.size() > 2) {
    throw Error(sqlstate::kInvalidParameter, "relation name has too many parts: " + text,
                "Write schema.table.");
  }
  core::QualifiedName name{parts[0], parts.back()};
  if (parts.size() == 1) {
    name.schema = Guard([&] {
      const Oid found = RelnameGetRelid(name.name.c_str());
      return get_namespace_name(OidIsValid(found) ? get_rel_namespace(found)
                                                  : RangeVarGetCreationNamespace(makeRangeVar(
                                                        nullptr, name.name.data(), -1)));
    });
  }
  if (name.schema.starts_with("pg_temp")) {
    throw Error(sqlstate::kNotSupported, "a job cannot use the temporary table " + text,
                "Jobs outlive the session: use an ordinary or unlogged table.");
  }
  return name;
}

std::string DisplayName(const core::QualifiedName& name) {
  return Call(quote_qualified_identifier, name.schema.c_str(), name.name.c_str());
}

Oid FindRelation(const core::QualifiedName& name) {
  return Guard([&] {
    const Oid schema = LookupExplicitNamespace(name.schema.c_str(), true);
    return OidIsValid(schema) ? get_relname_relid(name.name.c_str(), schema) : InvalidOid;
  });
}

Oid RequireRelation(const core::QualifiedName& name) {
  const Oid oid = FindRelation(name);
  if (OidIsValid(oid)) return oid;
  const auto variant = CaseVariant(name);
  throw Error(sqlstate::kUndefinedTable, "relation " + DisplayName(name) + " does not exist",
              variant ? "Did you mean " + *variant + "? Capital letters need double quotes."
                      : "Check the name. sync_refresh_source picks up new tables of a source.");
}

void CheckNameLength(const std::string& name, const std::string& what) {
  if (name.size() < NAMEDATALEN) return;
  throw Error(sqlstate::kNameTooLong, what + " " + core::Quoted(name) + " is too long",
              "Use at most " + std::to_string(NAMEDATALEN - 1) + " bytes.");
}

bool MayAccess(const Table& table, AclMode privilege, const core::Names& columns) {
  if (Call(pg_class_aclcheck, table.oid, GetUserId(), privilege) == ACLCHECK_OK) return true;
  return !columns.empty() &&
         std::all_of(table.attributes.begin(), table.attributes.end(), [&](const auto& column) {
           return !core::Contains(columns, column.name) ||
                  Call(pg_attribute_aclcheck, table.oid, column.number, GetUserId(), privilege) ==
                      ACLCHECK_OK;
         });
}

}  // namespace tablesync::pg
