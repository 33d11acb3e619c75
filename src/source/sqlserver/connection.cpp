#include "source/sqlserver/connection.h"

#include "pg/session.h"
#include "source/snapshot_check.h"
#include "source/sqlserver/errors.h"

namespace tablesync::source {
namespace {

using core::SqlServerKind;

// db-lib turns none of these on. Without them an overflow gives NULL, and a long value is cut.
constexpr const char* kSqlServerSetup =
    "SET TEXTSIZE 2147483647; SET QUOTED_IDENTIFIER ON; SET ANSI_NULLS ON; SET ANSI_PADDING ON;"
    " SET ANSI_WARNINGS ON; SET ARITHABORT ON; SET CONCAT_NULL_YIELDS_NULL ON;"
    " SET NUMERIC_ROUNDABORT OFF; SET NOCOUNT OFF; SET IMPLICIT_TRANSACTIONS OFF;"
    " SET DEADLOCK_PRIORITY LOW";

// Nothing unless the text is a time that the source's column can be compared with.
std::optional<int64> MicrosecondsOf(const Column& column, const std::string& text) {
  const auto since_1970 = [&](Oid type) {
    const Timestamp time = DatumGetTimestamp(pg::Type{type}.FromText(text));
    return std::clamp<int64>(time, MIN_TIMESTAMP, END_TIMESTAMP / 2) + pg::kUnixToServerEpoch;
  };
  switch (column.sqlserver_type.kind) {
    case SqlServerKind::kTime:
      if (column.type.oid != TIMEOID) return std::nullopt;
      return DatumGetTimeADT(column.type.FromText(text));
    case SqlServerKind::kDateTimeOffset:
      if (column.type.oid == TIMESTAMPTZOID) return since_1970(TIMESTAMPTZOID);
      [[fallthrough]];
    case SqlServerKind::kDate:
    case SqlServerKind::kDateTime:
    case SqlServerKind::kDateTime2:
      if (!column.type.IsDateOrTimestamp()) return std::nullopt;
      return since_1970(TIMESTAMPOID);
    default:
      return std::nullopt;
  }
}

}  // namespace

SqlServerConnection::SqlServerConnection(const Server& server)
    : name_(server.name), session_(ToUtf8(name_), [] { pg::WaitForLatch(0); }) {
  core::Options login = LoginOptions(server);
  RequirePassword(server, login);
  for (auto& [name, value] : login) value = ToUtf8(value);
  try {
    InLocalEncoding([&] { session_.LogIn(login, LoginPatience(login)); });
  } catch (core::Error& error) {
    if (server.wrapper != kOwnWrapper && !error.IsCancel())
      error.hint += " For a server that only tds_fdw can reach, give the job transport => 'fdw'.";
    throw;
  }
  QuerySqlServer(session_, kSqlServerSetup);
  SqlServerConnection::Begin();
}

void SqlServerConnection::Begin() {
  const pg::Values found =
      QuerySqlServer(session_,
                     "SELECT SYSUTCDATETIME(), SYSDATETIME(),"
                     " (SELECT snapshot_isolation_state FROM sys.databases WHERE name = DB_NAME()),"
                     " CAST(N'a' AS varbinary(2)), SCHEMA_NAME()")
          .at(0);
  begun_at_ = GetCurrentTimestamp();
  clock_ = Clock::Parse(found.at(0).value(), found.at(1).value());
  oldest_active_version_.clear();
  has_snapshots_ = found.at(2) == "1";
  default_schema_ = found.at(4).value_or("");
  casts_to_utf16_ = found.at(3) == "6100";
  described_.clear();
  has_read_ = false;
}

void SqlServerConnection::End() {
  if (std::exchange(is_in_transaction_, false))
    Ask("ROLLBACK TRANSACTION; SET TRANSACTION ISOLATION LEVEL READ COMMITTED");
}

pg::Stream SqlServerConnection::Stream(Fetch fetch) {
  for (const Column& column : fetch.columns) {
    if (column.sqlserver_type.kind != SqlServerKind::kVariant) continue;
    throw core::Error(
        core::sqlstate::kNotSupported,
        "column " + core::Quoted(column.name) + " has type sql_variant, which cannot be read",
        kVariantHint);
  }
  if (has_snapshots_ && !std::exchange(is_in_transaction_, true))
    Ask("SET TRANSACTION ISOLATION LEVEL SNAPSHOT; BEGIN TRANSACTION");
  has_read_ = true;
  return StreamSqlServerRows(session_, std::move(fetch));
}

// No lock outlasts its statement. But this waits for DDL that is under way, which would otherwise
// end under the snapshot and cost a new try. Real faults show again in the read.
void SqlServerConnection::LockBeforeSnapshot(const std::string& from) {
  try {
    Ask("SELECT TOP (0) 0" + from);
  } catch (const core::Error& error) {
    if (!error.sqlstate.starts_with("42") && error.sqlstate != core::sqlstate::kRemoteError) throw;
  }
}

// A session cannot choose its default schema. So in a source for one tenant's schema, a bare name
// could find the table of another.
void SqlServerConnection::PrepareToRead(const ReadOf& read) {
  core::Names tokens = core::Tokens(read.user_sql, dialect());
  tokens.emplace_back();
  core::Names tests;
  for (std::size_t i = 1; i + 1 < tokens.size(); ++i) {
    if (!core::Contains({"from", "join", "apply", ","}, core::Lower(tokens[i - 1])) ||
        tokens[i + 1] == "." || tokens[i].find('\'') != std::string::npos)
      continue;
    const core::QualifiedName table{.schema = schema_, .name = core::Unquoted(tokens[i])};
    tests.push_back("SELECT " + TextLiteral(table.Sql(dialect())) + " WHERE " + ObjectId(table) +
                    " <> OBJECT_ID(" + TextLiteral(core::Identifier(table.name, dialect())) + ")");
  }
  if (tests.empty() || schema_.empty() || schema_ == default_schema_) return;
  for (const pg::Values& row : Ask(core::Join(tests, " UNION ALL "))) {
    throw core::Error(core::sqlstate::kAmbiguousName,
                      "a name without a schema would be found in " + core::Quoted(default_schema_) +
                          ", and not in " + core::Quoted(schema_),
                      "Write it with its schema, as in " + row[0].value_or("") + ".");
  }
}

// The catalog has no snapshot, so this sees what is there now.
void SqlServerConnection::CheckSnapshot() {
  if (described_.empty() || !has_read_) return;
  core::Names ids;
  for (const auto& [id, version] : described_) ids.push_back(std::to_string(std::stoll(id)));
  const std::vector<pg::Values> found =
      Ask(kObjectVersionSql + (" FROM sys.objects WHERE object_id IN (" + core::Join(ids) + ")"));
  const std::set<pg::Values> versions(found.begin(), found.end());
  for (const auto& [id, version] : described_) {
    if (!versions.contains(version))
      RefuseReplaced(name_, version[1].value_or("") + "." + version[2].value_or(""));
  }
}

void SqlServerConnection::LimitLockWaits(int milliseconds) {
  Ask("SET LOCK_TIMEOUT " + std::to_string(milliseconds));
  session_.NoteLockLimit();
}

Clock SqlServerConnection::Now() { return clock_.After(GetCurrentTimestamp() - begun_at_); }

std::string SqlServerConnection::Sql(const Select& select) const {
  Select whole = select;
  whole.limit.reset();
  whole.offset = 0;
  std::string sql = Connection::Sql(whole);
  if (select.offset > 0) {
    sql += " OFFSET " + std::to_string(select.offset) + " ROWS";
    if (select.limit) sql += " FETCH NEXT " + std::to_string(*select.limit) + " ROWS ONLY";
  } else if (select.limit) {
    sql.insert(std::strlen("SELECT"), " TOP (" + std::to_string(*select.limit) + ")");
  }
  return sql;
}

// See rows.h. Babelfish would cast to the bytes of a code page, but holds only valid text. Any
// length but max could cut a value without a word.
std::string SqlServerConnection::Fetched(const Column& column) const {
  if (column.sqlserver_type.kind != SqlServerKind::kText) return Compared(column);
  return casts_to_utf16_ ? Exact(column) : "CAST(" + Named(column) + " AS nvarchar(max))";
}

std::string SqlServerConnection::Exact(const Column& column) const {
  return column.sqlserver_type.kind == SqlServerKind::kText
             ? "CAST(CAST(" + Named(column) + " AS nvarchar(max)) AS varbinary(max))"
             : Compared(column);
}

std::string SqlServerConnection::Compared(const Column& column) const {
  if (!column.sqlserver_type.needs_cast) return Named(column);
  return "CAST(" + Named(column) +
         (column.sqlserver_type.kind == SqlServerKind::kText ? " AS nvarchar(max))"
                                                             : " AS varbinary(max))");
}

std::string SqlServerConnection::Literal(const Column& column, const std::string& text) const {
  const core::SqlServerType& type = column.sqlserver_type;
  if (column.type.oid == BOOLOID) return text == "t" ? "1" : "0";
  if (column.type.oid == BYTEAOID)
    return "0x" + core::Hex(pg::BytesOf(DatumGetByteaPP(column.type.FromText(text))));
  if (type.kind == SqlServerKind::kNumber) return core::NumberLiteral(text, dialect());
  std::string literal = core::Literal(text, dialect());
  if (type.kind == SqlServerKind::kReal) return "CAST(" + literal + " AS real)";
  if (type.kind == SqlServerKind::kFloat) return "CAST(" + literal + " AS float)";
  // Against a Unicode literal a varchar would be compared by other rules than it is sorted by, and
  // without its index. The collation gives the literal the column's code page.
  if (type.is_unicode) return literal;
  if (literal.starts_with("N'") && pg_is_ascii(text.c_str())) return literal.substr(1);
  return "CAST(" + literal + " COLLATE " + type.collation + " AS varchar(8000))";
}

core::Span SqlServerConnection::Literals(const Column& column, const std::string& text) const {
  const std::optional<int64> time = MicrosecondsOf(column, text);
  return time ? core::SqlServerTimeLiterals(column.sqlserver_type, *time)
              : Connection::Literals(column, text);
}

// Notes the lowest rowversion that an open transaction may still commit, for IsSettled. It must be
// asked before the snapshot: afterwards, one that the snapshot misses may have ended.
void SqlServerConnection::NoteRowVersions(const Columns& columns) {
  for (const Column& column : columns) {
    if (column.sqlserver_type.is_row_version && oldest_active_version_.empty() && !has_read_)
      oldest_active_version_ =
          Ask("SELECT CAST(MIN_ACTIVE_ROWVERSION() AS binary(8))").at(0).at(0).value();
  }
}

std::string SqlServerConnection::IsSettled(const Column& column) const {
  if (!column.sqlserver_type.is_row_version || oldest_active_version_.empty()) return "";
  return Named(column) + " < " + Literal({.type = {BYTEAOID}}, "\\x" + oldest_active_version_);
}

}  // namespace tablesync::source
