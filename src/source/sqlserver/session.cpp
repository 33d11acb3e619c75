#include "source/sqlserver/session.h"

#include <sybfront.h>

#include <sybdb.h>

#include <array>
#include <charconv>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>

#include "source/sqlserver/errors.h"
#include "source/sqlserver/settings.h"

namespace tablesync::source {
namespace {

using core::Error;
using core::SqlServerKind;
namespace sqlstate = core::sqlstate;

// Types of the protocol that sybdb.h has no name for.
constexpr int kUniqueIdentifier = 0x24;
constexpr int kVariant = 0x62;
constexpr int kUserDefined = 0xF0;
constexpr int kUnicodeVarchar = 0xE7;
constexpr int kUnicodeChar = 0xEF;
constexpr int kRowVersionUserType = 0x50;

constexpr int kHighestNoticeSeverity = 10;
constexpr core::Ticks kStartOf1900 = -25'567 * core::kTicksPerDay;

const char* TypeName(int type) {
  static const std::map<int, const char*> kNames{{SYBBIT, "bit"},
                                                 {SYBINT1, "tinyint"},
                                                 {SYBINT2, "smallint"},
                                                 {SYBINT4, "int"},
                                                 {SYBINT8, "bigint"},
                                                 {SYBDECIMAL, "decimal"},
                                                 {SYBNUMERIC, "numeric"},
                                                 {SYBMONEY, "money"},
                                                 {SYBMONEY4, "smallmoney"},
                                                 {SYBREAL, "real"},
                                                 {SYBFLT8, "float"},
                                                 {SYBBINARY, "varbinary"},
                                                 {SYBIMAGE, "image"},
                                                 {kUserDefined, "udt"},
                                                 {SYBMSDATE, "date"},
                                                 {SYBMSTIME, "time"},
                                                 {SYBDATETIME4, "smalldatetime"},
                                                 {SYBDATETIME, "datetime"},
                                                 {SYBMSDATETIME2, "datetime2"},
                                                 {SYBMSDATETIMEOFFSET, "datetimeoffset"},
                                                 {kUniqueIdentifier, "uniqueidentifier"},
                                                 {kVariant, "sql_variant"}};
  return kNames.contains(type) ? kNames.at(type) : "ntext";
}

template <typename Value>
Value ValueOf(std::string_view bytes) {
  Value value{};
  std::memcpy(&value, bytes.data(), std::min(sizeof value, bytes.size()));
  return value;
}

// The shortest text that gives the same number.
template <typename Number>
std::string Digits(std::string_view bytes) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), ValueOf<Number>(bytes)).ptr};
}

std::string TimeOf(SqlServerKind kind, std::int64_t days, core::Ticks since_midnight) {
  return core::SqlServerTimeText(kind, kStartOf1900 + days * core::kTicksPerDay + since_midnight);
}

// The library starts its wait anew on each signal, and a run has a timer that gives many.
class HeldTimers {
 public:
  HeldTimers() { Mask(SIG_BLOCK); }
  HeldTimers(const HeldTimers&) = delete;
  HeldTimers& operator=(const HeldTimers&) = delete;
  ~HeldTimers() { Mask(SIG_UNBLOCK); }

 private:
  static void Mask(int how) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGALRM);
    sigprocmask(how, &signals, nullptr);
  }
};

}  // namespace

// The library reports errors only to handlers that belong to the whole process, and that tds_fdw
// sets too. So ours are in place for the length of each call.
class SqlServerSession::Handlers {
 public:
  explicit Handlers(SqlServerSession& session) : outer_(std::exchange(current, &session)) {}
  Handlers(const Handlers&) = delete;
  Handlers& operator=(const Handlers&) = delete;
  ~Handlers() {
    dberrhandle(their_errors_);
    dbmsghandle(their_messages_);
    current = outer_;
  }

  static void StartLibrary() {
    static const RETCODE started = dbinit();  // which resets the handler for errors
    if (started == FAIL) throw std::bad_alloc();
    dberrhandle(OnError);
  }

  // No exception may pass through the library.
  static int IsInterrupted(void* /*process*/) {
    try {
      if (!current->interruption_) current->look_up_();
    } catch (...) {
      current->interruption_ = std::current_exception();
    }
    return current->interruption_ ? TRUE : FALSE;
  }

  static int Cancel(void* /*process*/) { return INT_CANCEL; }

 private:
  static int OnError(DBPROCESS* /*process*/, int /*severity*/, int number, int system_error,
                     char* text, char* system_text) {
    if (number == SYBETIME && current->keeps_waiting_ && current->keeps_waiting_())
      return INT_CONTINUE;
    if (number == SYBESMSG || current->library_error_) return INT_CANCEL;
    const bool has_cause = number != SYBETIME && system_error > 0 && system_text != nullptr;
    current->system_error_ = system_error;
    current->library_error_ = {.number = number, .text = has_cause ? system_text : text};
    return INT_CANCEL;
  }

  static int OnMessage(DBPROCESS* /*process*/, DBINT number, int /*state*/, int severity,
                       char* text, char* /*server*/, char* /*procedure*/, int /*line*/) {
    if (severity > kHighestNoticeSeverity && !current->server_error_)
      current->server_error_ = {.number = number, .text = text == nullptr ? "" : text};
    return 0;
  }

  static inline SqlServerSession* current = nullptr;
  SqlServerSession* outer_;
  EHANDLEFUNC their_errors_ = dberrhandle(OnError);
  MHANDLEFUNC their_messages_ = dbmsghandle(OnMessage);
};

SqlServerSession::SqlServerSession(std::string source_name, std::function<void()> look_up)
    : name_(std::move(source_name)), look_up_(std::move(look_up)) {}

SqlServerSession::~SqlServerSession() {
  const Handlers handlers(*this);
  if (process_ != nullptr) dbclose(process_);
}

// db-lib takes encryption only from a file of settings. It looks at no other once it has found
// ours.
void SqlServerSession::Open(const core::Options& options, const std::string& configuration) {
  server_error_.reset();
  library_error_.reset();
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::tmpfile(), std::fclose);
  const std::unique_ptr<LOGINREC, void (*)(LOGINREC*)> login(dblogin(), dbloginfree);
  if (!file || !login || std::fputs(configuration.c_str(), file.get()) < 0 ||
      std::fseek(file.get(), 0, SEEK_SET) != 0) {
    throw Error(sqlstate::kCannotConnect,
                "could not write the settings for source " + core::Quoted(name_),
                "Make room in the server's directory for temporary files.", std::strerror(errno));
  }
  DBSETLAPP(login.get(), "pg_tablesync");
  dbsetlversion(login.get(), DBVERSION_74);
  DBSETLCHARSET(login.get(), "UTF-8");
  for (const auto& [name, field] : {std::pair("user", DBSETUSER), std::pair("password", DBSETPWD),
                                    std::pair("dbname", DBSETDBNAME)}) {
    if (dbsetlname(login.get(), core::Find(options, name).value_or("").c_str(), field) == FAIL)
      return;
  }
  std::string path = "/dev/fd/" + std::to_string(fileno(file.get()));
  dbsetifile(path.data());
  process_ = tdsdbopen(login.get(), HostOf(options).c_str(), /*msdblib=*/0);
  path.clear();
  dbsetifile(path.data());  // a null pointer would crash it
}

void SqlServerSession::LogIn(const core::Options& options, long patience_ms) {
  const Handlers handlers(*this);
  Handlers::StartLibrary();
  const auto limit = std::chrono::steady_clock::now() + std::chrono::milliseconds(patience_ms);
  const auto is_late = [&] { return std::chrono::steady_clock::now() >= limit; };
  // The library cannot be interrupted before it has logged in, so it gets a short time, many times.
  std::optional<HeldTimers> held(std::in_place);
  keeps_waiting_ = [&] {
    held.reset();
    const bool is_interrupted = Handlers::IsInterrupted(nullptr) == TRUE;
    held.emplace();
    return !is_interrupted && !is_late();
  };
  TlsMode tls = ParseTlsMode(core::Find(options, "sslmode").value_or(""));
  for (;;) {
    Open(options, SqlServerSettings(name_, options, tls));
    if (process_ != nullptr || server_error_ || !library_error_ || !keeps_waiting_()) break;
    if (library_error_->number == SYBECONN && system_error_ == ETIMEDOUT) continue;
    if (library_error_->number == SYBECONN || tls != TlsMode::kPrefer) break;
    tls = TlsMode::kAllow;
  }
  keeps_waiting_ = nullptr;
  if (process_ == nullptr || HasFailed()) RefuseLogin(is_late());
  dbsetinterrupt(process_, Handlers::IsInterrupted, Handlers::Cancel);
}

void SqlServerSession::RefuseLogin(bool is_late) {
  if (interruption_) std::rethrow_exception(interruption_);
  const std::string failure = "could not connect to source " + core::Quoted(name_);
  const char* hint = "Check the host, port, database and sslmode, and that the server takes TCP.";
  if (server_error_) {
    const std::string_view state = SqlStateOfSqlServer(server_error_->number);
    throw Error(state == sqlstate::kRemoteError ? sqlstate::kCannotConnect : state, failure,
                state == sqlstate::kInvalidPassword ? kPasswordHint : hint, server_error_->text);
  }
  const Message cause = library_error_.value_or(Message());
  throw Error(sqlstate::kCannotConnect, failure, hint,
              is_late                    ? "The server did not answer in time."
              : cause.number == SYBEFCON ? "The server does not offer TLS, its certificate was "
                                           "refused, or it is not SQL Server."
                                         : cause.text);
}

// After an error of the server's, the session can go on.
void SqlServerSession::SkipRest() {
  types_.clear();
  do {
    while (dbnextrow(process_) == REG_ROW) {
      if (Handlers::IsInterrupted(nullptr) == TRUE) return;
    }
  } while (!library_error_ && DBDEAD(process_) == FALSE && dbresults(process_) != NO_MORE_RESULTS);
}

void SqlServerSession::Fail() {
  if (!interruption_ && !library_error_) SkipRest();
  types_.clear();
  if (interruption_) std::rethrow_exception(interruption_);
  const std::string prefix = "source " + core::Quoted(name_) + ": ";
  if (const std::optional<Message> message = std::exchange(server_error_, std::nullopt)) {
    const std::string_view state = SqlStateOfSqlServer(message->number);
    Error error(state, prefix + message->text, HintOfSqlServer(message->number),
                "SQL Server error " + std::to_string(message->number) + ".");
    error.is_source_busy = limits_lock_waits_ && state == sqlstate::kLockNotAvailable;
    throw Error(error);
  }
  throw Error(
      sqlstate::kConnectionFailure, prefix + "the connection was lost",
      HintFor(sqlstate::kConnectionFailure),
      library_error_ ? library_error_->text : "The server did not confirm the end of the rows.");
}

void SqlServerSession::Start(const std::string& sql) {
  const Handlers handlers(*this);
  if (std::exchange(is_abandoned_, false) && !types_.empty()) SkipRest();
  if (HasFailed() || dbcmd(process_, sql.c_str()) == FAIL || dbsqlexec(process_) == FAIL) Fail();
  rows_ = 0;
  for (RETCODE status = dbresults(process_); status != NO_MORE_RESULTS;
       status = dbresults(process_)) {
    if (status == FAIL || HasFailed()) Fail();
    for (int column = 1; column <= dbnumcols(process_); ++column)
      types_.push_back(dbcoltype(process_, column));
    if (!types_.empty()) break;
  }
  if (HasFailed()) Fail();
  texts_.resize(types_.size());
}

std::vector<SqlServerSession::ResultColumn> SqlServerSession::Columns() const {
  std::vector<ResultColumn> columns;
  for (int column = 1; column <= static_cast<int>(types_.size()); ++column) {
    DBCOL2 sent{.SizeOfStruct = sizeof sent};
    dbtablecolinfo(process_, column, reinterpret_cast<DBCOL*>(&sent));
    // A varchar counts as ntext, and so is compared as Unicode, since its collation has no name
    // here.
    const char* type = TypeName(types_[column - 1]);
    if (sent.ServerType == kUnicodeVarchar || sent.ServerType == kUnicodeChar) type = "nvarchar";
    if (types_[column - 1] == SYBBINARY && sent.UserType == kRowVersionUserType) type = "timestamp";
    const DBTYPEINFO size = *dbcoltypeinfo(process_, column);
    columns.push_back({.name = dbcolname(process_, column),
                       .type = core::MapSqlServerType(type, size.precision, size.scale)});
  }
  return columns;
}

bool SqlServerSession::IsBinary(std::size_t column) const {
  return types_[column] == SYBBINARY || types_[column] == SYBIMAGE ||
         types_[column] == kUserDefined;
}

// dbconvert would drop digits of floats, money and times.
std::string_view SqlServerSession::TextOf(int column, std::string_view bytes) {
  std::string& text = texts_[column];
  const auto precise = ValueOf<DBDATETIMEALL>(bytes);
  const auto ticks = static_cast<core::Ticks>(precise.time);
  switch (const int type = types_[column]) {
    case SYBBIT:
    case SYBINT1:
      return text = Digits<std::uint8_t>(bytes);
    case SYBINT2:
      return text = Digits<std::int16_t>(bytes);
    case SYBINT4:
      return text = Digits<std::int32_t>(bytes);
    case SYBINT8:
      return text = Digits<std::int64_t>(bytes);
    case SYBREAL:
      return text = Digits<float>(bytes);
    case SYBFLT8:
      return text = Digits<double>(bytes);
    case SYBMONEY4:
      return text = core::SqlServerMoneyText(ValueOf<DBMONEY4>(bytes).mny4);
    case SYBMONEY: {
      const auto [high, low] = ValueOf<DBMONEY>(bytes);
      return text = core::SqlServerMoneyText(high * (std::int64_t{1} << 32U) + low);
    }
    case SYBDATETIME4: {
      const auto [days, minutes] = ValueOf<DBDATETIME4>(bytes);
      return text = TimeOf(SqlServerKind::kDateTime2, days, minutes * (core::kTicksPerDay / 1440));
    }
    case SYBDATETIME: {
      const auto [days, steps] = ValueOf<DBDATETIME>(bytes);
      const core::Ticks milliseconds = (core::Ticks{steps} * 10 + 1) / 3;
      return text = TimeOf(SqlServerKind::kDateTime, days,
                           milliseconds * 1000 * core::kTicksPerMicrosecond);
    }
    case SYBMSDATE:
      return text = TimeOf(SqlServerKind::kDate, precise.date, 0);
    case SYBMSTIME:
      return text = TimeOf(SqlServerKind::kTime, 0, ticks);
    case SYBMSDATETIME2:
    case SYBMSDATETIMEOFFSET:
      return text = TimeOf(SqlServerKind::kDateTime2, precise.date, ticks);
    case SYBDECIMAL:
    case SYBNUMERIC:
    case kUniqueIdentifier: {
      std::array<char, 96> buffer{};
      if (dbconvert(process_, type, reinterpret_cast<const BYTE*>(bytes.data()),
                    static_cast<DBINT>(bytes.size()), SYBCHAR,
                    reinterpret_cast<BYTE*>(buffer.data()),
                    /*destlen=*/-1) < 0)
        Fail();
      return text = buffer.data();
    }
    case kVariant:
      throw Error(sqlstate::kNotSupported, "a value of type sql_variant cannot be read",
                  kVariantHint);
    default:
      return bytes;
  }
}

// After an error in mid-result the rows end as usual, and only the handler knows better.
bool SqlServerSession::Next(Fields& fields) {
  if (types_.empty()) return false;
  const Handlers handlers(*this);
  const STATUS status = dbnextrow(process_);
  if (HasFailed() || (status != REG_ROW && status != NO_MORE_ROWS)) Fail();
  if (status == NO_MORE_ROWS) {
    const bool is_confirmed = DBCOUNT(process_) == static_cast<DBINT>(rows_);
    SkipRest();
    if (HasFailed() || !is_confirmed) Fail();
    return false;
  }
  ++rows_;
  fields.resize(types_.size());
  for (int i = 0; i < static_cast<int>(fields.size()); ++i) {
    const auto* data = reinterpret_cast<const char*>(dbdata(process_, i + 1));
    fields[i].reset();
    if (data != nullptr)
      fields[i] = TextOf(i, {data, static_cast<std::size_t>(dbdatlen(process_, i + 1))});
  }
  return true;
}

}  // namespace tablesync::source
