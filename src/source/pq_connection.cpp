#include "source/pq_connection.h"

#include "source/decoder.h"
#include "source/pq_copy.h"
#include "source/pq_horizon.h"

namespace tablesync::source {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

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
  SELECT DISTINCT ON (place) nspname, typname, typtype, typmod, arrays, domain_in_array
  FROM peeled JOIN pg_type t ON t.oid = type JOIN pg_namespace n ON n.oid = typnamespace
  ORDER BY place, depth DESC)";

// A table that was truncated, rewritten or swapped after our snapshot looks empty in it.
constexpr const char* kRewrittenTables = R"(
  SELECT l.relation::regclass FROM pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation
  WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation'
    AND (c.oid IS NULL AND pg_get_indexdef(l.relation) IS NULL
         OR c.relkind IN ('r', 'm') AND c.relfilenode NOT IN (0, pg_relation_filenode(c.oid))))";

bool NamesObjects(const std::string& schema, const std::string& type) {
  return schema == "pg_catalog" &&
         (type.starts_with("reg") || type.starts_with("pg_n") || type == "aclitem");
}

Oid WarehouseType(const std::string& schema, const std::string& name, const std::string& kind) {
  if (kind == "e" || kind == "p" || NamesObjects(schema, name)) return InvalidOid;
  return pg::Guard([&] {
    const Oid type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name.c_str()),
                                     ObjectIdGetDatum(get_namespace_oid(schema.c_str(), true)));
    return OidIsValid(type) && get_typtype(type) == kind[0] ? type : InvalidOid;
  });
}

std::string SessionSetup(const ServerNotes& notes, int version) {
  std::string script = "SET search_path = pg_catalog, ";
  if (!notes.remote_schema.empty()) script += core::Identifier(notes.remote_schema) + ", ";
  script +=
      "public; SET timezone = 'UTC'; SET datestyle = 'ISO, MDY'; SET intervalstyle = postgres;"
      "SET extra_float_digits = 3; SET bytea_output = hex; SET standard_conforming_strings = on;"
      "SET row_security = off; SET synchronize_seqscans = off; SET statement_timeout = 0;"
      "SET idle_in_transaction_session_timeout = 0; SET jit = off;";
  if (version >= 170000) script += "SET transaction_timeout = 0;";
  // Ends a query that waits on a lock after we have gone. Not every platform can check.
  if (version >= 140000) {
    script +=
        "SELECT set_config('client_connection_check_interval', '1s', false)"
        " WHERE version() LIKE '%linux%';";
  }
  return script;
}

}  // namespace

PqConnection::PqConnection(const Server& server, const ServerNotes& notes)
    : name_(server.name), session_(server) {
  if (session_.version() < 110000) {
    throw Error(sqlstate::kNotSupported,
                "source " + core::Quoted(name_) + " is older than PostgreSQL 11",
                "Make foreign tables with postgres_fdw, and give each job a query on them.");
  }
  // Such a server would only refuse its own invalid bytes; here, invalid_char can mend them.
  const bool has_no_encoding = session_.Parameter("server_encoding") == "SQL_ASCII";
  const pg::Values now =
      session_
          .RunScript(std::string("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;") +
                     (has_no_encoding ? "SET client_encoding = SQL_ASCII;" : "") +
                     "SELECT pg_catalog.to_json(t), pg_catalog.to_json(t::timestamp)"
                     " FROM pg_catalog.clock_timestamp() t")
          .at(0);
  clock_ = {DatumGetTimestampTz(pg::Type{TIMESTAMPTZOID}.FromText(*now[0])),
            DatumGetTimestamp(pg::Type{TIMESTAMPOID}.FromText(*now[1]))};
  session_.RunScript(SessionSetup(notes, session_.version()));
}

std::string PqConnection::Fetched(const Column& column) const {
  if (column.binary) return Named(column);
  // format() prints as the type's output function does, which a cast to text need not; and
  // IS NULL would also hold for a composite whose fields are all NULL.
  return "CASE num_nulls(" + Named(column) + ") WHEN 0 THEN format('%s', " + Named(column) +
         ") END";
}

void PqConnection::MapTypes(Columns& columns) {
  core::Names types;
  core::Names typmods;
  for (const Column& column : columns) {
    types.push_back(std::to_string(column.type.oid));
    typmods.push_back(std::to_string(column.type.typmod));
  }
  const auto rows = session_.Query(
      kInnermostTypes, {"{" + core::Join(types) + "}", "{" + core::Join(typmods) + "}"});
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const pg::Values& row = rows.at(i);
    const int arrays = std::stoi(*row[4]);
    pg::Type type{arrays > 1 ? InvalidOid : WarehouseType(*row[0], *row[1], *row[2]),
                  std::stoi(*row[3])};
    if (arrays > 0 && OidIsValid(type.oid)) type.oid = pg::Call(get_array_type, type.oid);
    const bool has_same = OidIsValid(type.oid);
    if (!has_same) type = {static_cast<Oid>(arrays > 0 ? TEXTARRAYOID : TEXTOID)};
    // A composite or a user's range may hold anything.
    columns[i].names_objects = NamesObjects(*row[0], *row[1]) || row[2] == "c" ||
                               (row[0] != "pg_catalog" && row[2] != "b" && row[2] != "e");
    columns[i].type = columns[i].declared = type;
    columns[i].binary = has_same && row[5] == "f" && HasPortableBinaryForm(type.oid);
  }
}

Columns PqConnection::DescribeQuery(const std::string& sql) {
  const PqSession::Result result = session_.Describe(sql);
  Columns columns;
  for (int i = 0; i < PQnfields(result.get()); ++i) {
    const std::string name = FromUtf8(PQfname(result.get(), i));
    columns.push_back({name, name, {}, {PQftype(result.get(), i), PQfmod(result.get(), i)}});
  }
  MapTypes(columns);
  return columns;
}

pg::Stream PqConnection::Stream(Fetch fetch) { return StreamCopy(session_, std::move(fetch)); }

Horizon PqConnection::ReadHorizon(const core::QualifiedName& table) {
  return source::ReadHorizon(session_, table);
}

std::vector<Listed> PqConnection::ListTables(const std::string& schema) {
  const auto rows = session_.Query(R"(
      SELECT relname, relkind IN ('v', 'm')
      FROM pg_namespace n LEFT JOIN pg_class c
        ON relnamespace = n.oid AND relkind IN ('r', 'p', 'f', 'v', 'm') AND NOT relispartition
      WHERE nspname = $1 ORDER BY relname)",
                                   {schema});
  if (rows.empty()) {
    throw Error(sqlstate::kUndefinedSchema,
                "source " + core::Quoted(name_) + " has no schema " + core::Quoted(schema),
                "Give remote_schema as the source spells it, without quotes.");
  }
  std::vector<Listed> tables;
  for (const pg::Values& row : rows) {
    if (row[0]) tables.push_back({*row[0], row[1] == "t"});
  }
  return tables;
}

std::optional<RemoteTable> PqConnection::Describe(const core::QualifiedName& table) {
  const auto rows = session_.Query(R"(
      SELECT c.oid, reltuples, relkind = 'r' AND relhassubclass,
             attname, atttypid, atttypmod, attnotnull AND relkind <> 'f', relkind
      FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
      WHERE nspname = $1 AND relname = $2 ORDER BY attnum)",
                                   {table.schema, table.name});
  if (rows.empty()) return std::nullopt;
  RemoteTable described;
  described.row_estimate = std::stod(*rows[0][1]);
  described.keys_hold = rows[0][2] == "f";
  described.is_one_heap = described.keys_hold && rows[0][7] == "r";
  for (const pg::Values& row : rows) {
    if (!row[3]) continue;
    const pg::Type type{static_cast<Oid>(std::stoul(*row[4])), std::stoi(*row[5])};
    described.columns.push_back({*row[3], *row[3], {}, type, row[6] == "t"});
  }
  MapTypes(described.columns);
  described.keys = pg::CollectKeys(session_.Query(pg::kUniqueKeysSql, {*rows[0][0]}));
  return described;
}

void PqConnection::CheckComplete(const std::string& select) {
  session_.Query(select + " LIMIT 0");  // takes the locks, and trips over row security
  const auto rewritten = session_.Query(kRewrittenTables);
  if (rewritten.empty()) return;
  throw Error(sqlstate::kSerializationFailure,
              "source " + core::Quoted(name_) + ": table " + *rewritten[0][0] +
                  " was rewritten after the run took its snapshot",
              "Run the job again.");
}

}  // namespace tablesync::source
