#include "source/postgres/types.h"

#include "pg/composite.h"
#include "source/postgres/copy.h"

namespace tablesync::source {
namespace {

// For each given type, what is left after peeling off domains and array levels.
constexpr const char* kInnermostTypes = R"(
  WITH RECURSIVE peeled (place, type, typmod, arrays, depth, domain_in_array) AS (
    SELECT place, type, typmod, 0, 0, false
    FROM unnest($1::oid[], $2::int4[]) WITH ORDINALITY given (type, typmod, place)
    UNION ALL
    SELECT place, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
           CASE WHEN typtype = 'd' AND typmod < 0 THEN typtypmod ELSE typmod END,
           arrays + (typtype <> 'd')::int4, depth + 1,
           domain_in_array OR (typtype = 'd' AND arrays > 0)
    FROM peeled JOIN pg_type t ON t.oid = type
    WHERE typtype = 'd' OR (typinput = 'array_in'::regproc))
  SELECT DISTINCT ON (place) nspname, typname, typtype, typmod, arrays, domain_in_array, type,
    CASE WHEN type >= 16384 THEN (
      SELECT extname FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
      WHERE classid = 'pg_type'::regclass AND objid = type AND deptype = 'e') END
  FROM peeled JOIN pg_type t ON t.oid = type JOIN pg_namespace n ON n.oid = typnamespace
  ORDER BY place, depth DESC)";

// What is left of a column's type after peeling off domains and array levels.
struct RemoteType {
  std::string schema;
  std::string name;
  char kind;
  pg::Value extension;

  [[nodiscard]] bool IsBuiltIn() const { return schema == "pg_catalog"; }
  [[nodiscard]] bool HasParts() const {
    return kind == TYPTYPE_COMPOSITE ||
           (!IsBuiltIn() && (kind == TYPTYPE_RANGE || kind == TYPTYPE_MULTIRANGE));
  }
  [[nodiscard]] bool NamesObjects() const {
    return IsBuiltIn() &&
           (name.starts_with("reg") || name.starts_with("pg_n") || name == "aclitem");
  }
};

// An extension's type may be in any schema here.
Oid Namesake(const RemoteType& remote) {
  if (remote.extension) {
    const pg::Result found = pg::ExecutePrepared(R"(
        SELECT t.oid FROM pg_catalog.pg_type t
        JOIN pg_catalog.pg_depend ON classid = t.tableoid AND objid = t.oid AND deptype = 'e'
        JOIN pg_catalog.pg_extension e ON e.oid = refobjid
        WHERE extname = $1::pg_catalog.name AND typname = $2::pg_catalog.name)",
                                                 {remote.extension, remote.name});
    if (!found.rows.empty()) return static_cast<Oid>(found.Number());
  }
  return pg::Guard([&] {
    return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(remote.name.c_str()),
                           ObjectIdGetDatum(get_namespace_oid(remote.schema.c_str(), true)));
  });
}

// Invalid if the values must arrive as text.
Oid WarehouseType(const RemoteType& remote, const pg::TypeParts& parts) {
  if (remote.kind == TYPTYPE_ENUM || remote.kind == TYPTYPE_PSEUDO || remote.NamesObjects()) {
    return InvalidOid;
  }
  const Oid type = Namesake(remote);
  if (!OidIsValid(type) || pg::Call(get_typtype, type) != remote.kind) return InvalidOid;
  const bool has_money = std::any_of(parts.begin(), parts.end(),
                                     [](const pg::Values& part) { return part[1] == "money"; });
  return !remote.HasParts() || (!has_money && pg::PartsOf(type) == parts) ? type : InvalidOid;
}

}  // namespace

void MapTypes(PostgresSession& session, const std::vector<Column*>& columns) {
  core::Names types;
  core::Names typmods;
  std::map<std::pair<Oid, int32>, std::size_t> places;  // in the question, which has each once
  for (const Column* column : columns) {
    if (!places.try_emplace({column->type.oid, column->type.typmod}, types.size()).second) continue;
    types.push_back(std::to_string(column->type.oid));
    typmods.push_back(std::to_string(column->type.typmod));
  }
  std::map<std::string, pg::TypeParts> parts_by_type;
  const auto rows = session.Query(kInnermostTypes,
                                  {"{" + core::Join(types) + "}", "{" + core::Join(typmods) + "}"});
  for (Column* mapped : columns) {
    Column& column = *mapped;
    const pg::Values& row = rows.at(places.at({column.type.oid, column.type.typmod}));
    const RemoteType remote{
        .schema = *row[0], .name = *row[1], .kind = row[2]->front(), .extension = row[7]};
    if (remote.HasParts() && !parts_by_type.contains(*row[6]))
      parts_by_type[*row[6]] = session.Query(pg::kTypePartsSql, {*row[6]});
    const pg::TypeParts& parts = parts_by_type[*row[6]];
    const int arrays = std::stoi(*row[4]);
    pg::Type type{arrays > 1 ? InvalidOid : WarehouseType(remote, parts), std::stoi(*row[3])};
    column.is_money = type.oid == MONEYOID;
    if (arrays > 0 && OidIsValid(type.oid)) type.oid = pg::Call(get_array_type, type.oid);
    const bool has_same = OidIsValid(type.oid);
    if (!has_same) type = {static_cast<Oid>(arrays > 0 ? TEXTARRAYOID : TEXTOID)};
    column.type = column.declared = type;
    if (column.is_money)
      column.type = {static_cast<Oid>(arrays > 0 ? NUMERICARRAYOID : NUMERICOID)};
    column.names_objects = remote.NamesObjects() || remote.HasParts();  // a part may be anything
    column.fields = pg::FieldsOf(parts);
    column.binary =
        column.is_money || (has_same && row[5] == "f" && HasPortableBinaryForm(type.oid));
  }
}

}  // namespace tablesync::source
