#include "source/postgres/connection.h"

#include "pg/lock_room.h"
#include "source/decoder.h"
#include "source/postgres/copy.h"
#include "source/postgres/horizon.h"
#include "source/postgres/types.h"

namespace tablesync::source {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

// A FROM clause of the sessions in which postgres_fdw may hold locks for our transaction.
std::string WrapperSessionsSql() {
  constexpr long kSlackMilliseconds = 1000;
  const long age =
      TimestampDifferenceMilliseconds(GetCurrentTransactionStartTimestamp(), GetCurrentTimestamp());
  return " FROM pg_stat_activity WHERE usename = session_user AND datname = current_database()"
         " AND state = 'idle in transaction' AND backend_xid IS NULL"
         " AND pid IN (SELECT pid FROM pg_locks WHERE granted AND relation >= 16384)"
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
  login_path_ = BeginTransaction();
  session_.RunScript(SearchPathSql() + session_.SetupSql());
}

// Returns the session's search_path.
std::string PostgresConnection::BeginTransaction() {
  const pg::Values now =
      session_
          .RunScript(std::string("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
                                 "SELECT pg_catalog.to_json(t), pg_catalog.to_json(t::timestamp),"
                                 " pg_catalog.has_table_privilege('pg_catalog.pg_proc', 'SELECT'),"
                                 " pg_catalog.current_setting('search_path'),") +
                     pg::kLockRoomSql + " FROM pg_catalog.clock_timestamp() t")
          .at(0);
  clock_ = {.instant = DatumGetTimestampTz(pg::Type{TIMESTAMPTZOID}.FromText(*now[0])),
            .wall_time = DatumGetTimestamp(pg::Type{TIMESTAMPOID}.FromText(*now[1]))};
  check_ = {.may_list_functions = now[2] == "t"};
  has_read_ = false;
  tables_ = {};
  horizons_ = {};
  comments_ = indexes_ = {};
  unlocked_.clear();
  locks_.emplace(name_, std::stoll(*now[4]));
  return now[3].value_or("");
}

void PostgresConnection::Begin() { BeginTransaction(); }

// A rollback would undo the session's settings.
void PostgresConnection::End() { session_.RunScript("COMMIT"); }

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

void PostgresConnection::LimitLockWaits(int milliseconds) { session_.LimitLockWaits(milliseconds); }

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
  std::vector<Column*> all;
  for (Column& column : columns) all.push_back(&column);
  MapTypes(session_, all);
  return columns;
}

pg::Stream PostgresConnection::Stream(Fetch fetch) {
  const bool releases_locks = fetch.reads_only_table && locks_->ReleasesIndexes();
  return StreamCopy(session_, std::move(fetch), releases_locks);
}

void PostgresConnection::ExpectToRead(const core::QualifiedName& table, bool has_filter) {
  tables_.Expect(table);
  horizons_.Expect(table);
  comments_.Expect(table);
  indexes_.Expect(table);
  unlocked_.emplace_back(table, has_filter);
}

Horizon PostgresConnection::ReadHorizon(const core::QualifiedName& table) {
  return horizons_.For(table,
                       [this](const TableNames& all) { return ReadHorizons(session_, all); });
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

std::optional<PostgresTable> PostgresConnection::Find(const core::QualifiedName& table) {
  return tables_.For(table,
                     [this](const TableNames& all) { return DescribeTables(session_, all); });
}

std::optional<Shape> PostgresConnection::Describe(const core::QualifiedName& table) {
  std::optional<PostgresTable> found = Find(table);
  return found ? std::optional(std::move(found->shape)) : std::nullopt;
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

AskAbout PostgresConnection::Asking(Answers<Rows>& answers, const core::QualifiedName& table) {
  return [this, &answers, &table](const std::string& sql) {
    return answers.For(table, [&](const TableNames& all) {
      return RowsByTable(session_.Query(WithPartitions(all) + " SELECT answer.*, place" +
                                        " FROM given, LATERAL (" + sql + " OFFSET 0) answer"),
                         all.size());
    });
  };
}

Comments PostgresConnection::CommentsOf(const core::QualifiedName& table) {
  return ReadComments(Asking(comments_, table));
}

Indexes PostgresConnection::IndexesOf(const core::QualifiedName& table) {
  return ReadIndexes(Asking(indexes_, table));
}

bool PostgresConnection::AddLocks(const core::QualifiedName& table, bool has_filter) {
  const std::optional<PostgresTable> found = Find(table);
  if (!found || !found->may_lock ||
      !(found->shape.is_one_heap || (found->shape.is_partitioned && !has_filter)))
    return false;
  locks_->Add(table, *found);
  return true;
}

void PostgresConnection::PrepareToRead(const ReadOf& read) {
  for (const auto& [table, has_filter] : std::exchange(unlocked_, {})) AddLocks(table, has_filter);
  const bool is_locked = read.only_table && AddLocks(*read.only_table, !read.user_sql.empty());
  locks_->Take(session_);
  // This takes the locks, and trips over row security.
  if (!is_locked) session_.Query("SELECT" + read.from + " LIMIT 0");
  check_.user_sql += read.user_sql;
  has_read_ = true;
}

void PostgresConnection::CheckSnapshot() {
  if (!has_read_) return;
  // Rolling back frees the locks of the check itself. The next check then takes them anew, which
  // is what makes a session look at the latest catalog.
  const auto replaced = session_.RunScript("SAVEPOINT checking; " + locks_->RelockSql() +
                                           check_.Sql() + "; ROLLBACK TO checking");
  if (!replaced.empty()) RefuseReplaced(name_, *replaced[0][0]);
}

void PostgresConnection::WatchWrapper(const std::vector<WrappedTable>& tables) {
  // A read of each table trips over row security, and waits for DDL that is under way, so that the
  // wrapper's snapshot comes after it. We release our locks again. Otherwise DDL could queue behind
  // us, the wrapper behind the DDL, and we behind the wrapper: a deadlock that neither server sees.
  // If the wrapper has locks already, the same could happen the other way round, so then we wait
  // only briefly.
  const auto sessions = session_.RunScript(
      std::string("SAVEPOINT watching; SELECT pg_stat_clear_snapshot();"
                  " SELECT pid IN (SELECT unnest(pg_blocking_pids(l.pid)) FROM pg_locks l WHERE "
                  "NOT granted)") +
      (session_.limits_lock_waits() ? "" : ", set_config('lock_timeout', '5s', true)") +
      WrapperSessionsSql());
  const bool is_in_the_way = std::any_of(sessions.begin(), sessions.end(),
                                         [](const pg::Values& row) { return row[0] == "t"; });
  std::string script;
  bool has_money = false;
  for (const WrappedTable& table : tables) {
    script += "SELECT FROM " + table.remote_name.Sql() + " LIMIT 0;";
    for (const pg::Attribute& column : table.attributes) {
      const Oid type = column.type.Base().oid;
      has_money |= type == MONEYOID || type == MONEYARRAYOID;
    }
  }
  try {
    session_.RunScript(script + "ROLLBACK TO watching");
  } catch (Error& error) {
    error.is_source_busy &= !is_in_the_way;  // a new try would not free the caller's locks
    throw;
  }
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
