#include "source/postgres/session.h"

#include "pg/session.h"
#include "source/decoder.h"
#include "source/remote.h"

namespace tablesync::source {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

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

Error PasswordRequired(const std::string& source, const char* why) {
  return {sqlstate::kPasswordRequired, "source " + core::Quoted(source) + " needs a password",
          "Use a login with a password, or have a superuser set password_required 'false' on the "
          "user mapping.",
          why};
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

PostgresSession::PostgresSession(const Server& server) : name_(server.name) {
  const core::Options login = LoginOptions(server);
  bool needs_password = true;
  parse_bool(core::Find(login, "password_required").value_or("true").c_str(), &needs_password);
  needs_password = needs_password && !pg::Call(superuser);

  // Otherwise a role could borrow the identity, or the .pgpass, of the server's own account.
  if (needs_password && core::Find(login, "password").value_or("").empty()) {
    throw PasswordRequired(name_, "Only superusers may connect without one.");
  }
  LogIn(ConnectionOptions(login));
  if (needs_password && PQconnectionUsedPassword(connection_.get()) == 0) {
    throw PasswordRequired(name_,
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
  if (error.hint.empty()) error.hint = HintFor(error.sqlstate);
  if (error.sqlstate == sqlstate::kNoPrivilege) {
    error.hint = "On the source, the login needs SELECT, and BYPASSRLS for a table with policies.";
  }
  return error;
}

void PostgresSession::AwaitInput() {
  // The rest of a large TLS record can wait inside the library, with nothing on the socket.
  constexpr long kLookAgainMilliseconds = 100;
  pg::WaitForSocket(PQsocket(connection_.get()), WL_SOCKET_READABLE, kLookAgainMilliseconds);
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
  Flush(PQsendQueryParams(connection_.get(), ToUtf8(sql).c_str(), static_cast<int>(values.size()),
                          nullptr, values.data(), nullptr, nullptr, 0));
}

PostgresSession::Result PostgresSession::Finish() {
  Result kept(nullptr, PQclear);
  for (;;) {
    while (PQisBusy(connection_.get()) != 0) AwaitInput();
    Result result(PQgetResult(connection_.get()), PQclear);
    if (!result) return kept;
    const ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_COPY_OUT) return result;
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) throw Failure(result.get());
    if (!kept || status == PGRES_TUPLES_OK) kept = std::move(result);
  }
}

std::vector<pg::Values> PostgresSession::RunScript(const std::string& sql) {
  Flush(PQsendQuery(connection_.get(), ToUtf8(sql).c_str()));
  return RowsOf(Finish().get());
}

std::vector<pg::Values> PostgresSession::Query(const std::string& sql,
                                               const core::Names& parameters) {
  Send(sql, parameters);
  return RowsOf(Finish().get());
}

PostgresSession::Result PostgresSession::Describe(const std::string& sql) {
  Flush(PQsendPrepare(connection_.get(), "", ToUtf8(sql).c_str(), 0, nullptr));
  Finish();
  Flush(PQsendDescribePrepared(connection_.get(), ""));
  return Finish();
}

void PostgresSession::StartCopy(const std::string& sql) {
  Send(sql, {});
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
      Finish();
      return {};
    }
    // Read before waiting: a busy source has sent more, and a wait costs several system calls.
    if (length == 0 && drained) {
      AwaitInput();
    } else if (length < 0 || PQconsumeInput(connection_.get()) == 0) {
      throw Failure(nullptr);
    }
  }
}

}  // namespace tablesync::source
