#include "source/postgres/session.h"

#include "pg/session.h"
#include "source/decoder.h"
#include "source/remote.h"

namespace tablesync::source {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

// The rest of a large TLS record can wait inside the library, with nothing on the socket.
constexpr long kLookAgainMilliseconds = 100;

core::Options ConnectionOptions(const core::Options& login) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> known(PQconndefaults(),
                                                                           PQconninfoFree);
  if (!known) throw std::bad_alloc();
  core::Options options;
  for (const PQconninfoOption* option = known.get(); option->keyword != nullptr; ++option) {
    const bool for_debugging = std::strchr(option->dispchar, 'D') != nullptr;
    const auto value = core::Find(login, option->keyword);
    if (value && !for_debugging) options[option->keyword] = *value;
  }
  options["fallback_application_name"] = "pg_tablesync";
  options["client_encoding"] = "UTF8";
  options.emplace("keepalives_idle", std::to_string(kKeepaliveSeconds));
  options.emplace("keepalives_interval", std::to_string(kKeepaliveSeconds));
  return options;
}

Error LoginFailure(const std::string& source, const std::string& reason) {
  const bool about_password = reason.find("password") != std::string::npos;
  return {about_password ? sqlstate::kInvalidPassword : sqlstate::kCannotConnect,
          "could not connect to source " + core::Quoted(source),
          about_password
              ? kPasswordHint
              : "Check the host, port, database and sslmode, and that the server lets this one in.",
          reason};
}

// Without this comment, Pgpool-II may spread one transaction over servers with different snapshots.
std::string Statement(const std::string& sql) { return "/*NO LOAD BALANCE*/ " + ToUtf8(sql); }

std::vector<pg::Values> RowsOf(const PGresult* result) {
  std::vector<pg::Values> rows(PQntuples(result));
  for (int row = 0; row < PQntuples(result); ++row) {
    for (int column = 0; column < PQnfields(result); ++column) {
      rows[row].push_back(PQgetisnull(result, row, column) != 0
                              ? pg::Value()
                              : FromUtf8(PQgetvalue(result, row, column)));
    }
  }
  return rows;
}

}  // namespace

std::string PostgresSession::SetupSql() const {
  std::string script =
      "SET timezone = 'UTC'; SET datestyle = 'ISO, MDY'; SET intervalstyle = postgres;"
      "SET extra_float_digits = 3; SET bytea_output = hex; SET standard_conforming_strings = on;"
      "SET row_security = off; SET synchronize_seqscans = off; SET statement_timeout = 0;"
      "SET idle_in_transaction_session_timeout = 0; SET jit = off;";
  // Asked for UTF-8, a SQL_ASCII server fails on invalid bytes. Asked for its raw bytes, it lets
  // invalid_char replace them.
  if (Parameter("server_encoding") == "SQL_ASCII") script += "SET client_encoding = SQL_ASCII;";
  if (version() >= 170000) script += "SET transaction_timeout = 0;";
  // Ends a query that waits on a lock after we have gone. Not every platform can check.
  if (version() >= 140000) {
    script +=
        "SET idle_session_timeout = 0;"
        "SELECT set_config('client_connection_check_interval', '1s', false)"
        " WHERE version() LIKE '%linux%';";
  }
  return script;
}

PostgresSession::PostgresSession(const Server& server, bool for_replication) : name_(server.name) {
  const core::Options login = LoginOptions(server);
  const bool needs_password = RequirePassword(server, login);
  core::Options options = ConnectionOptions(login);
  if (for_replication) options["replication"] = "database";
  LogIn(options);
  if (needs_password && PQconnectionUsedPassword(connection_.get()) == 0) {
    RefuseWithoutPassword(name_,
                          "The source did not ask for it, which only superusers may rely on.");
  }
  PQsetnonblocking(connection_.get(), 1);
}

PostgresSession::~PostgresSession() {
  // Spares the source a log line about a client that left in mid-transaction.
  if (PQtransactionStatus(connection_.get()) == PQTRANS_INTRANS) {
    PQsendQuery(connection_.get(), "ROLLBACK");
  }
}

void PostgresSession::LogIn(const core::Options& options) {
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : options) {
    names.push_back(name.c_str());
    values.push_back(value.c_str());
  }
  names.push_back(nullptr);
  values.push_back(nullptr);
  connection_.reset(PQconnectStartParams(names.data(), values.data(), /*expand_dbname=*/0));
  if (!connection_) throw std::bad_alloc();
  PQsetNoticeProcessor(
      connection_.get(), [](void* /*unused*/, const char* /*notice*/) {}, nullptr);

  const TimestampTz limit =
      TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LoginPatience(options));
  PostgresPollingStatusType state = PGRES_POLLING_WRITING;
  while (state != PGRES_POLLING_OK) {
    if (state == PGRES_POLLING_FAILED || PQstatus(connection_.get()) == CONNECTION_BAD) {
      throw LoginFailure(name_, core::Trim(FromUtf8(PQerrorMessage(connection_.get()))));
    }
    const int wanted = state == PGRES_POLLING_READING ? WL_SOCKET_READABLE : WL_SOCKET_WRITEABLE;
    const int events =
        pg::WaitForSocket(PQsocket(connection_.get()), wanted,
                          TimestampDifferenceMilliseconds(GetCurrentTimestamp(), limit));
    if ((events & wanted) != 0) {
      state = PQconnectPoll(connection_.get());
    } else if ((events & WL_TIMEOUT) != 0) {
      throw LoginFailure(name_, "The server did not answer in time.");
    }
  }
}

std::string PostgresSession::Parameter(const char* name) const {
  const char* value = PQparameterStatus(connection_.get(), name);
  return value == nullptr ? "" : value;
}

Error PostgresSession::Failure(const PGresult* result) const {
  const auto field = [&](int code) {
    const char* text = PQresultErrorField(result, code);
    return text == nullptr ? std::string() : FromUtf8(text);
  };
  const std::string prefix = "source " + core::Quoted(name_) + ": ";
  if (field(PG_DIAG_SQLSTATE).size() != 5) {
    return {sqlstate::kConnectionFailure, prefix + "the connection was lost",
            HintFor(sqlstate::kConnectionFailure),
            core::Trim(FromUtf8(PQerrorMessage(connection_.get())))};
  }
  Error error(field(PG_DIAG_SQLSTATE), prefix + field(PG_DIAG_MESSAGE_PRIMARY),
              field(PG_DIAG_MESSAGE_HINT), field(PG_DIAG_MESSAGE_DETAIL));
  error.ends_only_job = true;
  error.is_source_busy = limits_lock_waits_ && error.sqlstate == sqlstate::kLockNotAvailable;
  if (error.hint.empty()) error.hint = HintFor(error.sqlstate);
  if (error.sqlstate == sqlstate::kNoPrivilege) {
    error.hint = "On the source, the login needs SELECT, and BYPASSRLS for a table with policies.";
  }
  return error;
}

void PostgresSession::AwaitInput(long milliseconds) {
  pg::WaitForSocket(PQsocket(connection_.get()), WL_SOCKET_READABLE, milliseconds);
  if (PQconsumeInput(connection_.get()) == 0) throw Failure(nullptr);
}

void PostgresSession::Flush(int sent) {
  if (sent == 0) throw Failure(nullptr);
  while (const int pending = PQflush(connection_.get())) {
    if (pending < 0) throw Failure(nullptr);
    pg::WaitForSocket(PQsocket(connection_.get()), WL_SOCKET_READABLE | WL_SOCKET_WRITEABLE);
    if (PQconsumeInput(connection_.get()) == 0) throw Failure(nullptr);
  }
}

void PostgresSession::Send(const std::string& sql, const core::Names& parameters) {
  core::Names encoded;
  for (const std::string& parameter : parameters) encoded.push_back(ToUtf8(parameter));
  std::vector<const char*> values;
  for (const std::string& parameter : encoded) values.push_back(parameter.c_str());
  Flush(PQsendQueryParams(connection_.get(), Statement(sql).c_str(),
                          static_cast<int>(values.size()), nullptr, values.data(), nullptr, nullptr,
                          0));
}

PostgresSession::Result PostgresSession::Finish() {
  Result kept(nullptr, PQclear);
  for (;;) {
    while (PQisBusy(connection_.get()) != 0) AwaitInput(kLookAgainMilliseconds);
    Result result(PQgetResult(connection_.get()), PQclear);
    if (!result) return kept;
    const ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH) return result;
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) throw Failure(result.get());
    if (!kept || status == PGRES_TUPLES_OK) kept = std::move(result);
  }
}

std::vector<pg::Values> PostgresSession::RunScript(const std::string& sql) {
  Flush(PQsendQuery(connection_.get(), Statement(sql).c_str()));
  return RowsOf(Finish().get());
}

std::vector<pg::Values> PostgresSession::Query(const std::string& sql,
                                               const core::Names& parameters) {
  Send(sql, parameters);
  return RowsOf(Finish().get());
}

PostgresSession::Result PostgresSession::Describe(const std::string& sql) {
  Flush(PQsendPrepare(connection_.get(), "", Statement(sql).c_str(), 0, nullptr));
  Finish();
  Flush(PQsendDescribePrepared(connection_.get(), ""));
  return Finish();
}

void PostgresSession::StartStream(const std::string& command) {
  Flush(PQsendQuery(connection_.get(), ToUtf8(command).c_str()));
  Finish();
}

std::span<char> PostgresSession::ReceiveFromStream() {
  for (bool drained = false;; drained = true) {
    char* data = nullptr;
    const int length = PQgetCopyData(connection_.get(), &data, /*async=*/1);
    copy_data_.reset(data);
    if (length > 0) {
      constexpr int kFew = 20;
      is_trickling_ = drained && std::exchange(since_last_read_, 0) < kFew;
      ++since_last_read_;
      return {data, static_cast<std::size_t>(length)};
    }
    is_trickling_ = false;
    if (length == -1) Finish();  // throws the source's error, if that is why it ended
    if (length < 0 || (!drained && PQconsumeInput(connection_.get()) == 0)) throw Failure(nullptr);
    if (drained) return {};
  }
}

void PostgresSession::SendToStream(std::string_view message) {
  Flush(static_cast<int>(
      PQputCopyData(connection_.get(), message.data(), static_cast<int>(message.size())) > 0));
}

void PostgresSession::EndStream() {
  Flush(static_cast<int>(PQputCopyEnd(connection_.get(), nullptr) > 0));
  while (!NextCopyData().empty()) {
  }
}

void PostgresSession::LimitLockWaits(int milliseconds) {
  RunScript("SET lock_timeout = " + std::to_string(milliseconds));
  limits_lock_waits_ = true;
}

void PostgresSession::StartCopy(const std::string& script) {
  // A function in a job's query could have changed how the server splits text into statements.
  if (Parameter("standard_conforming_strings") != "on") {
    throw Error(sqlstate::kNotSupported,
                "source " + core::Quoted(name_) + " has turned standard_conforming_strings off",
                "Take that change out of the job's query or filter.");
  }
  // For a COPY, Pgpool-II ignores our comment. But it sends several statements to the primary.
  Flush(PQsendQuery(connection_.get(), Statement(script).c_str()));
  awaits_copy_ = true;
}

std::span<char> PostgresSession::NextCopyData() {
  if (std::exchange(awaits_copy_, false)) Finish();
  for (bool drained = false;; drained = true) {
    char* data = nullptr;
    const int length = PQgetCopyData(connection_.get(), &data, /*async=*/1);
    copy_data_.reset(data);
    if (length > 0) return {data, static_cast<std::size_t>(length)};
    if (length == -1) {
      rows_after_copy_ = RowsOf(Finish().get());
      return {};
    }
    // Read before waiting: a busy source has sent more, and a wait costs several system calls.
    if (length == 0 && drained) {
      AwaitInput(kLookAgainMilliseconds);
    } else if (length < 0 || PQconsumeInput(connection_.get()) == 0) {
      throw Failure(nullptr);
    }
  }
}

}  // namespace tablesync::source
