#include "source/mysql/connection.h"

#include "core/mysql_session_rules.h"
#include "source/decoder.h"
#include "source/mysql/login.h"
#include "source/relation_facts.h"

namespace tablesync::source {
namespace {

using core::Error;
using core::MySqlKind;

// The long timeouts cover the pauses in which we write. Each kind of server skips the others'
// comments. Without its setting, TiDB refuses a READ ONLY transaction.
constexpr const char* kSessionSetup = R"(
  SET NAMES utf8mb4, time_zone = '+00:00', sql_select_limit = 18446744073709551615,
      net_write_timeout = 86400, wait_timeout = 86400, sql_big_selects = 1, sql_notes = 0,
      /*!50708 max_execution_time = 0, */ /*T! tidb_enable_noop_functions = 1, */
      /*M!100300 max_statement_time = 0, idle_transaction_timeout = 0,
                 idle_readonly_transaction_timeout = 0, */
      sql_mode = )";

Column MakeColumn(const std::string& name, const std::string& column_type,
                  const std::string& character_set) {
  core::MySqlType mysql_type = core::MapMySqlType(column_type);
  const pg::Type type = pg::Type::Parse(mysql_type.warehouse_type);
  mysql_type.is_escaped = type.IsString() && !core::AlwaysConverts(character_set);
  return {
      .name = name, .remote_name = name, .declared = type, .type = type, .mysql_type = mysql_type};
}

// The option of mysql_fdw, if any, under which its foreign tables show other text or other rows
// than our own session would read.
pg::Value OptionThatChangesRows(const Server& server) {
  const std::string character_set =
      core::Lower(core::Trim(core::Find(server.options, "character_set").value_or("auto")));
  if (character_set != "auto" && !character_set.starts_with("utf8") &&
      character_set != core::Lower(GetDatabaseEncodingName())) {
    return "character_set";
  }
  if (!core::Trim(core::Find(server.options, "init_command").value_or("")).empty())
    return "init_command";
  const std::string sql_mode = core::Lower(core::Find(server.options, "sql_mode").value_or(""));
  return sql_mode.find("pad_char") == std::string::npos ? pg::Value() : "sql_mode";
}

bool IsDate(const Column& column) {
  return column.mysql_type.kind == MySqlKind::kDate ||
         column.mysql_type.kind == MySqlKind::kTimestamp;
}

std::string UtcDigits(const std::string& instant) {
  // A timestamptz is stored as the timestamp that it is in UTC.
  return pg::Type{TIMESTAMPOID}.ToText(pg::Type{TIMESTAMPTZOID}.FromText(instant));
}

}  // namespace

MySqlConnection::MySqlConnection(const Server& server, const ServerNotes& notes)
    : name_(server.name),
      schema_(notes.remote_schema),
      foreign_option_(OptionThatChangesRows(server)),
      session_(ToUtf8(name_), WaitForMySql) {
  LogIn(session_, server, notes);
  // LIMIT overrides the server's sql_select_limit.
  const pg::Values found = Ask("SELECT UTC_TIMESTAMP(6), NOW(6), @@sql_mode LIMIT 1").at(0);
  connected_at_ = locked_at_ = GetCurrentTimestamp();
  clock_ = Clock::Parse(*found[0], *found[1]);
  const std::string sql_mode = core::ReadingSqlMode(found[2].value_or(""));
  quoting_ = core::QuotingOf(sql_mode);
  Ask(kSessionSetup + TextLiteral(sql_mode));
  Ask("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
  MySqlConnection::Begin();
}

void MySqlConnection::Begin() {
  Ask("START TRANSACTION READ ONLY");  // its first read takes the snapshot
  has_snapshot_ = false;
  innodb_table_.reset();
  tables_ = {};
}

void MySqlConnection::End() { Ask("COMMIT"); }

// InnoDB does not notice that RENAME TABLE has put other rows behind a name, and nothing tells a
// plain login that it happened. So the metadata locks, which last until our transaction ends, are
// taken before its snapshot. A statement that fails keeps the locks that it took. We use one,
// because even under LIMIT 0 the optimizer may read rows, and so take the snapshot too early.
void MySqlConnection::LockBeforeSnapshot(const std::string& from) {
  try {
    Ask("SELECT `pg_tablesync only takes its locks`" + from);
  } catch (const Error& error) {
    // A login with column grants is told that it lacks one. Real faults show again in the read.
    if (error.sqlstate != core::sqlstate::kUndefinedColumn &&
        error.sqlstate != core::sqlstate::kNoPrivilege)
      throw;
  }
  locked_at_ = GetCurrentTimestamp();
}

void MySqlConnection::PrepareToRead(const ReadOf& /*read*/) {
  if (foreign_option_) {
    throw Error(core::sqlstate::kNotSupported,
                "server " + core::Quoted(name_) + " has the option " + *foreign_option_ +
                    ", so a direct read could differ from its foreign tables",
                "Drop that option with ALTER SERVER, or give the job transport => 'fdw'.");
  }
  // Take the snapshot now where that costs nothing, since the run may yet wait for its target.
  if (!innodb_table_ || std::exchange(has_snapshot_, true)) return;
  Ask("SELECT 1 FROM " + innodb_table_->Sql(dialect()) + " LIMIT 1");
}

void MySqlConnection::LimitLockWaits(int milliseconds) {
  Ask("SET lock_wait_timeout = " + std::to_string(std::max(1, milliseconds / 1000)));
  session_.NoteLockLimit();
}

Clock MySqlConnection::Now() { return clock_.After(locked_at_ - connected_at_); }

std::string MySqlConnection::Fetched(const Column& column) const {
  if (column.mysql_type.is_escaped) return core::EscapeSql(Named(column));
  // A BIT column comes as bytes, but an expression of that type as digits. A number is unambiguous.
  if (column.mysql_type.kind == MySqlKind::kBit) return "CAST(" + Named(column) + " AS UNSIGNED)";
  // As text, a FLOAT has six digits and a DOUBLE(m,d) has d decimals. A product has them all.
  return Named(column) + (column.mysql_type.kind == MySqlKind::kFloat ? " * 1e0" : "");
}

std::string MySqlConnection::Compared(const Column& column) const {
  // An enum sorts by position but compares as text, and a keyset needs one order for both.
  return column.mysql_type.kind == MySqlKind::kLabel ? "CAST(" + Named(column) + " AS CHAR)"
                                                     : Named(column);
}

std::string MySqlConnection::Exact(const Column& column) const {
  return column.type.IsString() ? "CAST(" + Named(column) + " AS BINARY)" : Named(column);
}

std::string MySqlConnection::IsNull(const Column& column) const {
  if (!IsDate(column)) return Connection::IsNull(column);
  return "(" + Named(column) + " IS NULL OR " + Named(column) + " < '0001-01-01')";
}

std::string MySqlConnection::Literal(const Column& column, const std::string& text) const {
  const MySqlKind kind = column.mysql_type.kind;
  const Oid type = column.type.oid;
  if (type == BOOLOID) return text == "t" ? "1" : "0";
  // MySQL knows no infinity.
  if (IsDate(column) && text.ends_with("infinity")) {
    return text.starts_with('-') ? "'0000-01-01'" : "'9999-12-31 23:59:59.999999'";
  }
  if (type == BYTEAOID) {
    return core::MySqlBinaryLiteral(pg::BytesOf(DatumGetByteaPP(column.type.FromText(text))));
  }
  if (type == BITOID || type == VARBITOID) return "b" + core::Literal(text, dialect());
  if (type == FLOAT4OID) {
    const double widened = DatumGetFloat4(column.type.FromText(text));
    return core::Literal(pg::Type{FLOAT8OID}.ToText(Float8GetDatum(widened)), dialect());
  }
  if (kind == MySqlKind::kTimestamp && type == TIMESTAMPTZOID) {
    return core::Literal(UtcDigits(text), dialect());
  }
  if (type == TIMESTAMPTZOID) {  // a DATETIME that was read in the job's time zone
    const pg::Type timestamp{TIMESTAMPOID};
    return core::Literal(timestamp.ToText(timestamp.FromText(text)), dialect());
  }
  // Compared with a string, a number would pass through floating point.
  if (kind == MySqlKind::kNumber || kind == MySqlKind::kBit)
    return core::NumberLiteral(text, dialect());
  return FromUtf8(core::Literal(ToUtf8(text), dialect()));  // a hex literal must spell UTF-8
}

bool MySqlConnection::ComparesAlike(const Column& column, const std::string& text) const {
  // A YEAR takes 5 for 2005, and an index on a TIMESTAMP may take a time beyond its range for zero.
  if (column.mysql_type.kind == MySqlKind::kTimestamp) return text > "1971" && text < "2038";
  return !column.mysql_type.is_year && !column.mysql_type.is_escaped && column.type.oid != UUIDOID;
}

Columns MySqlConnection::DescribeQuery(const std::string& sql) {
  const std::string utf8 = ToUtf8(sql + " LIMIT 0");
  std::vector<MySqlSession::Field> fields;
  Ask("SET character_set_results = NULL");  // so that each field shows its own
  InLocalEncoding([&] {
    session_.Start(utf8);
    fields = session_.Fields();
    std::vector<std::optional<std::string_view>> no_row;
    session_.Next(no_row);
  });
  Ask("SET character_set_results = utf8mb4");
  Columns columns;
  for (const auto& field : fields) {
    columns.push_back(MakeColumn(FromUtf8(field.name), field.column_type, field.character_set));
  }
  return columns;
}

pg::Stream MySqlConnection::Stream(Fetch fetch) {
  return StreamMySqlRows(session_, std::move(fetch));
}

std::vector<TableEntry> MySqlConnection::ListTables(const std::string& schema) {
  std::vector<TableEntry> tables;
  for (const pg::Values& row :
       Ask("SHOW FULL TABLES FROM " + core::Identifier(schema, dialect()))) {
    if (row[1] != "SEQUENCE")
      tables.push_back({.name = *row[0], .is_view = row[1]->ends_with("VIEW")});
  }
  return tables;
}

core::Names MySqlConnection::ListSchemas() {
  return pg::Result{.rows = Ask(R"(
      SELECT DISTINCT TABLE_SCHEMA FROM information_schema.TABLES
      WHERE TABLE_SCHEMA NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')
      ORDER BY 1)")}
      .Column();
}

void MySqlConnection::UseSchema(const std::string& schema) {
  if (schema != schema_ && !schema.empty()) Ask("USE " + core::Identifier(schema, dialect()));
  schema_ = schema;
}

MySqlTable MySqlConnection::Find(const core::QualifiedName& table) {
  return tables_.For(
      table, [this](const TableNames& all) { return ReadInformationSchema(session_, *this, all); });
}

Comments MySqlConnection::CommentsOf(const core::QualifiedName& table) {
  const MySqlTable found = Find(table);
  Comments comments;
  for (const MySqlColumn& column : found.columns) comments[column.name] = column.comment;
  if (found.facts && found.facts->engine) comments[""] = found.facts->comment;
  std::erase_if(comments, [](const auto& comment) { return comment.second.empty(); });
  return comments;
}

Indexes MySqlConnection::IndexesOf(const core::QualifiedName& table) {
  std::vector<pg::Values> rows = Find(table).index_columns;
  for (pg::Values& row : rows) {
    if (row[6] != "1") row[1].reset();
  }
  Indexes indexes = CollectIndexes(rows);
  std::erase_if(indexes, [](const core::Names& columns) { return core::Contains(columns, ""); });
  return indexes;
}

std::optional<Shape> MySqlConnection::Describe(const core::QualifiedName& table) {
  MySqlTable found = Find(table);
  if (found.columns.empty()) return std::nullopt;
  Shape described;
  for (const MySqlColumn& listed : found.columns) {
    Column& column = described.columns.emplace_back(
        MakeColumn(listed.name, listed.type, listed.character_set.value_or("binary")));
    column.number = static_cast<int>(described.columns.size());
    column.not_null = listed.not_null;
    column.stamps_updates = listed.extra.find("on update") != std::string::npos;
  }
  std::erase_if(found.index_columns, [](const pg::Values& row) { return row[5] != "0"; });
  described.keys = pg::CollectKeys(found.index_columns);
  if (!found.facts) return described;
  const MySqlFacts& facts = *found.facts;
  described.row_estimate = facts.row_estimate;
  described.lengths_hold = facts.engine.has_value();
  // ALTER TABLE sets this time. Which columns it changed is not known.
  described.storage = facts.created_at;
  for (Column& column : described.columns) column.revision = described.storage;
  if (facts.engine == "InnoDB") innodb_table_ = table;
  return described;
}

}  // namespace tablesync::source
