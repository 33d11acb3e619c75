#include "source/postgres/connection.h"

#include "source/decoder.h"
#include "source/postgres/copy.h"
#include "source/postgres/horizon.h"
#include "source/postgres/types.h"

namespace tablesync::source {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

std::string SessionSetup(int version) {
  std::string script =
      "SET timezone = 'UTC'; SET datestyle = 'ISO, MDY'; SET intervalstyle = postgres;"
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

// A FROM clause of the sessions that postgres_fdw may have opened for our transaction.
std::string WrapperSessionsSql() {
  constexpr long kSlackMilliseconds = 1000;
  const long age =
      TimestampDifferenceMilliseconds(GetCurrentTransactionStartTimestamp(), GetCurrentTimestamp());
  return " FROM pg_stat_activity WHERE usename = session_user AND datname = current_database()"
         " AND state = 'idle in transaction' AND backend_xid IS NULL"
         " AND application_name <> 'pg_tablesync' AND xact_start > clock_timestamp() - interval '" +
         std::to_string(age + kSlackMilliseconds) + " ms'";
}

}  // namespace

PostgresConnection::PostgresConnection(const Server& server, const ServerNotes& notes)
    : name_(server.name), schema_(notes.remote_schema), session_(server) {
  if (session_.version() < 110000) {
    throw ServerTooOld(sqlstate::kNotSupported,
                       "source " + core::Quoted(name_) + " is older than PostgreSQL 11",
                       "Make foreign tables with postgres_fdw, and give each job a query on them.");
  }
  // Asked for UTF-8, a SQL_ASCII server fails on invalid bytes. Asked for its raw bytes, it lets
  // invalid_char replace them.
  const bool has_no_encoding = session_.Parameter("server_encoding") == "SQL_ASCII";
  const pg::Values now =
      session_
          .RunScript(std::string("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;") +
                     (has_no_encoding ? "SET client_encoding = SQL_ASCII;" : "") +
                     "SELECT pg_catalog.to_json(t), pg_catalog.to_json(t::timestamp),"
                     " pg_catalog.has_table_privilege('pg_catalog.pg_proc', 'SELECT'),"
                     " pg_catalog.current_setting('search_path')"
                     " FROM pg_catalog.clock_timestamp() t")
          .at(0);
  clock_ = {.instant = DatumGetTimestampTz(pg::Type{TIMESTAMPTZOID}.FromText(*now[0])),
            .wall_time = DatumGetTimestamp(pg::Type{TIMESTAMPOID}.FromText(*now[1]))};
  check_.may_list_functions = now[2] == "t";
  login_path_ = now[3].value_or("");
  session_.RunScript(SearchPathSql() + SessionSetup(session_.version()));
}

// The login's own path comes last. It often has the schema of extensions, and so their operators.
std::string PostgresConnection::SearchPathSql() const {
  core::Names path{"pg_catalog", schema_.empty() ? "" : core::Identifier(schema_), "public",
                   login_path_};
  std::erase(path, "");
  return "SELECT pg_catalog.set_config('search_path', " + core::Literal(core::Join(path)) +
         ", false);";
}

void PostgresConnection::UseSchema(const std::string& schema) {
  if (std::exchange(schema_, schema) != schema) session_.RunScript(SearchPathSql());
}

std::string PostgresConnection::Fetched(const Column& column) const {
  if (column.binary) return Compared(column);
  // format() prints as the type's output function does, which a cast to text need not; and
  // IS NULL would also hold for a composite whose fields are all NULL.
  return "CASE num_nulls(" + Named(column) + ") WHEN 0 THEN format('%s', " + Named(column) +
         ") END";
}

std::string PostgresConnection::Compared(const Column& column) const {
  return column.is_money && column.binary ? Named(column) + "::" + column.type.Sql()
                                          : Named(column);
}

bool PostgresConnection::CountsAsWarehouse() const {
  return RemoteConnection::CountsAsWarehouse() &&
         session_.Parameter("server_encoding") != "SQL_ASCII";
}

Columns PostgresConnection::DescribeQuery(const std::string& sql) {
  const PostgresSession::Result result = session_.Describe(sql);
  Columns columns;
  for (int i = 0; i < PQnfields(result.get()); ++i) {
    const std::string name = FromUtf8(PQfname(result.get(), i));
    columns.push_back({.name = name,
                       .remote_name = name,
                       .type = {PQftype(result.get(), i), PQfmod(result.get(), i)}});
  }
  MapTypes(session_, columns);
  return columns;
}

pg::Stream PostgresConnection::Stream(Fetch fetch) {
  return StreamCopy(session_, std::move(fetch));
}

Horizon PostgresConnection::ReadHorizon(const core::QualifiedName& table) {
  return source::ReadHorizon(session_, table);
}

std::vector<TableEntry> PostgresConnection::ListTables(const std::string& schema) {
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
  std::vector<TableEntry> tables;
  for (const pg::Values& row : rows) {
    if (row[0]) tables.push_back({.name = *row[0], .is_view = row[1] == "t"});
  }
  return tables;
}

std::optional<Shape> PostgresConnection::Describe(const core::QualifiedName& table) {
  const auto rows = Asking(table)(std::string(R"(
      SELECT c.oid, reltuples, relkind = 'r' AND relhassubclass,
             attname, atttypid, atttypmod, attnotnull AND relkind <> 'f', relkind,
             attnum, a.xmin, has_column_privilege(c.oid, attnum, 'SELECT'),
             (SELECT md5(string_agg(enumlabel, ' ' ORDER BY oid)) FROM pg_enum WHERE enumtypid = atttypid),)") +
                                  kIdentityAndStorageSql + R"(
      FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      LEFT JOIN pg_attribute a ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
      WHERE nspname = $1 AND relname = $2 ORDER BY attnum)");
  if (rows.empty()) return std::nullopt;
  Shape described{.identity = rows[0][12].value_or(""), .storage = *rows[0][13]};
  described.row_estimate = std::stod(*rows[0][1]);
  described.keys_hold = rows[0][2] == "f";
  described.is_one_heap = described.keys_hold && rows[0][7] == "r";
  for (const pg::Values& row : rows) {
    if (!row[3]) continue;
    described.storage += row[11].value_or("");  // renaming an enum's label changes values too
    const pg::Type type{static_cast<Oid>(std::stoul(*row[4])), std::stoi(*row[5])};
    described.columns.push_back({.name = *row[3],
                                 .remote_name = *row[3],
                                 .type = type,
                                 .not_null = row[6] == "t",
                                 .is_readable = row[10] == "t",
                                 .number = std::stoi(*row[8]),
                                 .revision = *row[9] + row[11].value_or("")});
  }
  MapTypes(session_, described.columns);
  described.keys = pg::CollectKeys(session_.Query(pg::kUniqueKeysSql, {*rows[0][0]}));
  return described;
}

core::Names PostgresConnection::ListSchemas() {
  return pg::Result{.rows = session_.Query(R"(
      SELECT nspname FROM pg_namespace n
      WHERE nspname !~ '^(pg_|information_schema$)' AND has_schema_privilege(n.oid, 'USAGE')
        AND EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relkind IN ('r', 'p')
                    AND NOT relispartition)
      ORDER BY 1)")}
      .Column();
}

AskAbout PostgresConnection::Asking(const core::QualifiedName& table) {
  return [this, &table](const std::string& sql) {
    return session_.Query(sql, {table.schema, table.name});
  };
}

Comments PostgresConnection::CommentsOf(const core::QualifiedName& table) {
  return ReadComments(Asking(table));
}

Indexes PostgresConnection::IndexesOf(const core::QualifiedName& table) {
  return ReadIndexes(Asking(table));
}

void PostgresConnection::PrepareToRead(const std::string& from, const std::string& user_sql) {
  session_.Query("SELECT" + from + " LIMIT 0");  // takes the locks, and trips over row security
  check_.user_sql += user_sql;
  has_read_ = true;
}

void PostgresConnection::CheckSnapshot() {
  if (!has_read_) return;
  // Rolling back frees the locks of the check itself. The next check then takes them anew, which
  // is what makes a session look at the latest catalog.
  const auto replaced =
      session_.RunScript("SAVEPOINT checking; " + check_.Sql() + "; ROLLBACK TO checking");
  if (!replaced.empty()) RefuseReplaced(name_, *replaced[0][0]);
}

void PostgresConnection::WatchWrapper(const std::vector<WrappedTable>& tables) {
  // A read of each table trips over row security, and waits for DDL that is under way, so that the
  // wrapper's snapshot comes after it. We release our locks again. Otherwise DDL could queue behind
  // us, the wrapper behind the DDL, and we behind the wrapper: a deadlock that neither server sees.
  // If the wrapper has locks already, the same could happen the other way round, so then we wait
  // only briefly.
  std::string script =
      "SAVEPOINT watching; SELECT pg_stat_clear_snapshot();"
      "SELECT set_config('lock_timeout', '5s', true)" +
      WrapperSessionsSql() + ";";
  bool has_money = false;
  for (const WrappedTable& table : tables) {
    script += "SELECT FROM " + table.remote_name.Sql() + " LIMIT 0;";
    for (const pg::Attribute& column : table.attributes) {
      const Oid type = column.type.Base().oid;
      has_money |= type == MONEYOID || type == MONEYARRAYOID;
    }
  }
  session_.RunScript(script + "ROLLBACK TO watching");
  if (has_money) RefuseOtherMoneyFormat();
}

void PostgresConnection::RefuseOtherMoneyFormat() {
  constexpr const char* kSample = "SELECT (-1234.5)::pg_catalog.money";
  const std::string theirs = *session_.Query(kSample).at(0).at(0);
  const std::string ours = *pg::Execute(kSample).Single();
  if (theirs == ours) return;
  throw Error(sqlstate::kTypeMismatch,
              "source " + core::Quoted(name_) + " writes money as " + theirs +
                  ", and the warehouse as " + ours,
              "Name the foreign table itself as source, and leave out transport.",
              "The wrapper would misread the amounts.");
}

}  // namespace tablesync::source
