#include "source/my_connection.h"

#include "pg/session.h"
#include "source/decoder.h"
#include "source/login_watch.h"
#include "source/my_rows.h"

namespace tablesync::source {
namespace {

using core::Error;
using core::MyKind;

// Of the source's sql_mode, only the parts that decide how a user's query is spelled stay. The
// long timeouts cover the pauses in which we write. Each kind of server skips the other's comment.
constexpr const char* kSessionSetup = R"(
  SET NAMES utf8mb4, time_zone = '+00:00', sql_select_limit = 18446744073709551615,
      net_write_timeout = 86400, wait_timeout = 86400, sql_big_selects = 1,
      /*!50708 max_execution_time = 0, */
      /*M!100300 max_statement_time = 0, idle_transaction_timeout = 0,
                 idle_readonly_transaction_timeout = 0, */
      sql_mode = CONCAT_WS(',', IF(FIND_IN_SET('ANSI_QUOTES', @@sql_mode), 'ANSI_QUOTES', NULL),
        IF(FIND_IN_SET('PIPES_AS_CONCAT', @@sql_mode), 'PIPES_AS_CONCAT', NULL)))";

Column MakeColumn(const std::string& name, const std::string& column_type, bool not_null) {
  const core::MyType my_type = core::MapMyType(column_type);
  const pg::Type type = pg::Type::Parse(my_type.warehouse_type);
  return {name, name, type, type, not_null, false, my_type};
}

bool IsDate(const Column& column) {
  return column.my_type.kind == MyKind::kDate || column.my_type.kind == MyKind::kTimestamp;
}

Readiness Wait(int socket, Readiness wanted) {
  LoginWatch::Watch(socket);
  const int events = pg::WaitForSocket(socket, (wanted.readable ? WL_SOCKET_READABLE : 0) |
                                                   (wanted.writable ? WL_SOCKET_WRITEABLE : 0));
  return {(events & WL_SOCKET_READABLE) != 0, (events & WL_SOCKET_WRITEABLE) != 0};
}

std::string UtcDigits(const std::string& instant) {
  // A timestamptz is stored as the timestamp that it is in UTC.
  return pg::Type{TIMESTAMPOID}.ToText(pg::Type{TIMESTAMPTZOID}.FromText(instant));
}

}  // namespace

MyConnection::MyConnection(const Server& server, const ServerNotes& notes)
    : name_(server.name), session_(ToUtf8(name_), Wait) {
  LogIn(server, notes);
  Query("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
  Query("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY");
  const pg::Values now = Query("SELECT UTC_TIMESTAMP(6), NOW(6)").at(0);
  const pg::Type timestamp{TIMESTAMPOID};
  clock_ = {DatumGetTimestamp(timestamp.FromText(*now[0])),
            DatumGetTimestamp(timestamp.FromText(*now[1]))};
  Query(kSessionSetup);
}

void MyConnection::LogIn(const Server& server, const ServerNotes& notes) {
  core::Options login = LoginOptions(server);
  for (auto& [name, value] : login) value = ToUtf8(value);
  login["dbname"] = ToUtf8(notes.remote_schema);
  const LoginWatch watch(LoginPatience(login));
  try {
    InLocalEncoding([&] {
      session_.LogIn(login, notes.sslmode.empty() ? TlsMode::kPrefer : ParseTlsMode(notes.sslmode));
    });
  } catch (Error& error) {
    pg::CheckForInterrupts();
    if (LoginWatch::IsOverdue()) error.detail = "The server did not answer in time.";
    throw;
  }
}

std::vector<pg::Values> MyConnection::Query(const std::string& sql) {
  std::vector<pg::Values> rows;
  std::vector<std::optional<std::string_view>> fields;
  const std::string utf8 = ToUtf8(sql);
  InLocalEncoding([&] {
    for (session_.Start(utf8); session_.Next(fields);) {
      pg::Values& row = rows.emplace_back();
      for (const auto& field : fields) row.push_back(field ? FromUtf8(*field) : pg::Value());
    }
  });
  return rows;
}

std::string MyConnection::Fetched(const Column& column) const {
  // As text, a FLOAT has six digits and a DOUBLE(m,d) has d decimals. A product has them all.
  return Named(column) + (column.my_type.kind == MyKind::kFloat ? " * 1e0" : "");
}

std::string MyConnection::Compared(const Column& column) const {
  // An enum sorts by position but compares as text, and a keyset needs one order for both.
  return column.my_type.kind == MyKind::kLabel ? "CAST(" + Named(column) + " AS CHAR)"
                                               : Named(column);
}

std::string MyConnection::Exact(const Column& column) const {
  return column.type.IsString() ? "CAST(" + Named(column) + " AS BINARY)" : Named(column);
}

std::string MyConnection::IsNull(const Column& column) const {
  if (!IsDate(column)) return Connection::IsNull(column);
  return "(" + Named(column) + " IS NULL OR " + Named(column) + " < '0001-01-01')";
}

std::string MyConnection::Literal(const Column& column, const std::string& text) const {
  const MyKind kind = column.my_type.kind;
  const Oid type = column.type.oid;
  if (type == BOOLOID) return text == "t" ? "1" : "0";
  if (type == BYTEAOID) {
    return core::MySqlBinaryLiteral(pg::BytesOf(DatumGetByteaPP(column.type.FromText(text))));
  }
  if (type == BITOID || type == VARBITOID) return "b" + core::Literal(text, dialect());
  if (type == FLOAT4OID) {
    const double widened = DatumGetFloat4(column.type.FromText(text));
    return core::Literal(pg::Type{FLOAT8OID}.ToText(Float8GetDatum(widened)), dialect());
  }
  if (kind == MyKind::kTimestamp && type == TIMESTAMPTZOID) {
    return core::Literal(UtcDigits(text), dialect());
  }
  if (type == TIMESTAMPTZOID) {  // a DATETIME that was read in the job's time zone
    const pg::Type timestamp{TIMESTAMPOID};
    return core::Literal(timestamp.ToText(timestamp.FromText(text)), dialect());
  }
  // Compared with a string, a number would pass through floating point.
  if (kind == MyKind::kNumber || kind == MyKind::kBit) return core::MySqlNumberLiteral(text);
  return FromUtf8(core::Literal(ToUtf8(text), dialect()));  // a hex literal must spell UTF-8
}

Columns MyConnection::DescribeQuery(const std::string& sql) {
  const std::string utf8 = ToUtf8(sql + " LIMIT 0");
  std::vector<MySession::Field> fields;
  InLocalEncoding([&] {
    session_.Start(utf8);
    fields = session_.Fields();
    std::vector<std::optional<std::string_view>> no_row;
    session_.Next(no_row);
  });
  Columns columns;
  for (const auto& field : fields) {
    columns.push_back(MakeColumn(FromUtf8(field.name), field.column_type, false));
  }
  return columns;
}

pg::Stream MyConnection::Stream(Fetch fetch) { return StreamMyRows(session_, std::move(fetch)); }

std::vector<Listed> MyConnection::ListTables(const std::string& schema) {
  std::vector<Listed> tables;
  for (const pg::Values& row :
       Query("SHOW FULL TABLES FROM " + core::Identifier(schema, dialect()))) {
    if (row[1] != "SEQUENCE") tables.push_back({*row[0], row[1]->ends_with("VIEW")});
  }
  return tables;
}

std::optional<RemoteTable> MyConnection::Describe(const core::QualifiedName& table) {
  const std::string where = " WHERE TABLE_SCHEMA = " + TextLiteral(table.schema) +
                            " AND TABLE_NAME = " + TextLiteral(table.name);
  RemoteTable described;
  for (const pg::Values& row :
       Query("SELECT COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE FROM information_schema.COLUMNS" +
             where + " ORDER BY ORDINAL_POSITION")) {
    described.columns.push_back(MakeColumn(*row[0], *row[1], row[2] == "NO"));
  }
  if (described.columns.empty()) return std::nullopt;

  // An index on an expression has a part without a column, so it identifies no row.
  described.keys = pg::CollectKeys(Query(
      "SELECT INDEX_NAME, COLUMN_NAME, IF(INDEX_NAME = 'PRIMARY', 't', 'f'),"
      " IF(NULLABLE = 'YES' OR COLUMN_NAME IS NULL, 'f', 't'), 'f'"
      " FROM information_schema.STATISTICS" +
      where + " AND NON_UNIQUE = 0 ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX"));
  for (const pg::Values& row : Query("SELECT TABLE_ROWS FROM information_schema.TABLES" + where)) {
    described.row_estimate = std::stod(row[0].value_or("-1"));
  }
  return described;
}

}  // namespace tablesync::source
