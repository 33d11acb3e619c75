#include "source/mysql/session.h"

#include <errmsg.h>
#include <fcntl.h>
#include <mysql.h>
#include <mysqld_error.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "source/mysql/field.h"
#include "source/remote.h"

namespace tablesync::source {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

constexpr std::size_t kCoroutineStack = std::size_t{512} * 1024;  // a TLS handshake runs on it
constexpr std::size_t kLargestPacket = std::size_t{1} << 30U;
constexpr std::array<std::pair<const char*, mysql_option>, 5> kTlsOptions{
    {{"sslrootcert", MYSQL_OPT_SSL_CA},
     {"ssl_capath", MYSQL_OPT_SSL_CAPATH},
     {"sslcert", MYSQL_OPT_SSL_CERT},
     {"sslkey", MYSQL_OPT_SSL_KEY},
     {"ssl_cipher", MYSQL_OPT_SSL_CIPHER}}};
// Not `dialog`, which may wait for a terminal, nor GSSAPI, which logs in as the server's account.
constexpr const char* kPasswordPlugins =
    "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519,parsec,"
    "mysql_clear_password";

// Nothing if the bytes are no greeting.
std::optional<bool> OffersTls(std::string_view greeting) {
  constexpr std::size_t kVersionStart = 5;    // after the packet's header and the protocol number
  constexpr std::size_t kToSecondFlags = 15;  // from the version's end, past the id and the salt
  const std::size_t version_end = greeting.find('\0', kVersionStart);
  if (version_end == std::string_view::npos || greeting[kVersionStart - 1] != PROTOCOL_VERSION ||
      version_end + kToSecondFlags >= greeting.size()) {
    return std::nullopt;
  }
  return (static_cast<unsigned char>(greeting[version_end + kToSecondFlags]) &
          (CLIENT_SSL >> 8U)) != 0;
}

// MySQL's SQLSTATEs are coarse, or have no meaning in PostgreSQL.
std::string_view SqlState(unsigned code, std::string_view reported) {
  switch (code) {
    case ER_ACCESS_DENIED_ERROR:
      return sqlstate::kInvalidPassword;
    case ER_BAD_DB_ERROR:
      return sqlstate::kUndefinedDatabase;
    case ER_DBACCESS_DENIED_ERROR:
    case ER_TABLEACCESS_DENIED_ERROR:
    case ER_COLUMNACCESS_DENIED_ERROR:
      return sqlstate::kNoPrivilege;
    case ER_NO_SUCH_TABLE:
      return sqlstate::kUndefinedTable;
    case ER_BAD_FIELD_ERROR:
      return sqlstate::kUndefinedColumn;
    case ER_PARSE_ERROR:
      return sqlstate::kSyntaxError;
    case ER_LOCK_WAIT_TIMEOUT:
      return sqlstate::kLockNotAvailable;
    case ER_TABLE_DEF_CHANGED:
      return sqlstate::kSerializationFailure;
    case CR_NET_PACKET_TOO_LARGE:
      return sqlstate::kLimitExceeded;
    case CR_SERVER_LOST:
    case CR_SERVER_GONE_ERROR:
      return sqlstate::kConnectionFailure;
    default:
      return reported.size() == 5 && reported != "HY000" && reported != "00000"
                 ? reported
                 : sqlstate::kRemoteError;
  }
}

}  // namespace

MySqlSession::MySqlSession(std::string source_name, Wait wait)
    : name_(std::move(source_name)), wait_(std::move(wait)), connection_(mysql_init(nullptr)) {
  if (connection_ == nullptr) throw std::bad_alloc();
}

MySqlSession::~MySqlSession() {
  // The library would read an unfinished result to its end, blocking.
  if (result_ != nullptr || suspended_) shutdown(mysql_get_socket(connection_), SHUT_RDWR);
  if (result_ != nullptr) mysql_free_result(result_);
  mysql_close(connection_);
}

template <typename Resume>
void MySqlSession::Drive(int status, Resume resume) {
  while (status != 0) {
    suspended_ = true;
    const Readiness ready =
        wait_(mysql_get_socket(connection_), {.readable = (status & MYSQL_WAIT_READ) != 0,
                                              .writable = (status & MYSQL_WAIT_WRITE) != 0});
    if (!ready.readable && !ready.writable) continue;
    status =
        resume((ready.readable ? MYSQL_WAIT_READ : 0) | (ready.writable ? MYSQL_WAIT_WRITE : 0));
  }
  suspended_ = false;
}

void MySqlSession::ConfigureTls(const core::Options& options, TlsMode tls) {
  const my_bool wanted = tls != TlsMode::kDisable && tls != TlsMode::kAllow ? 1 : 0;
  // From 3.4 on, the library checks the authority only together with the host name.
  constexpr TlsMode kChecksHost =
      MARIADB_PACKAGE_VERSION_ID < 30400 ? TlsMode::kVerifyFull : TlsMode::kVerifyCa;
  const my_bool check_host = tls >= kChecksHost ? 1 : 0;
  mysql_options(connection_, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &check_host);
  mysql_options(connection_, MYSQL_OPT_SSL_ENFORCE, &wanted);
  if (wanted == 0) return;
  if (tls == TlsMode::kVerifyCa && !options.contains("sslrootcert") &&
      !options.contains("ssl_capath")) {
    throw Error(sqlstate::kInvalidParameter, "sslmode verify-ca needs a certificate to trust",
                "Add sslrootcert=/path/to/ca.pem to the URI.");
  }
  for (const auto& [name, option] : kTlsOptions) {
    if (const auto value = core::Find(options, name)) {
      mysql_options(connection_, option, value->c_str());
    }
  }
}

// Asked for TLS by a server that has none, the library goes on in plain text, yet believes the
// line safe and may send the bare password. So the greeting is looked at before it sees it.
bool MySqlSession::MatchGreeting(TlsMode tls) {
  const int socket = mysql_get_socket(connection_);
  while (!wait_(socket, {.readable = true, .writable = false}).readable) {
  }
  // A read would clear the error of a failed connect, and the next address would not be tried.
  sockaddr_storage peer{};
  socklen_t peer_length = sizeof peer;
  if (getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &peer_length) != 0) return false;
  std::string greeting(256, '\0');
  const ssize_t length = recv(socket, greeting.data(), greeting.size(), MSG_PEEK | MSG_DONTWAIT);
  greeting.resize(std::max<ssize_t>(length, 0));
  const std::optional<bool> offers_tls = OffersTls(greeting);
  if (offers_tls == false) {
    if (tls >= TlsMode::kRequire) RefusePlainText();
    for (const auto& [name, option] : kTlsOptions) mysql_options(connection_, option, nullptr);
    connection_->options.use_ssl = 0;
  }
  return length > 0;
}

void MySqlSession::RefusePlainText() const {
  throw Error(sqlstate::kCannotConnect, "could not connect to source " + core::Quoted(name_),
              "Turn TLS on at the source, or lower sslmode.", "The server does not offer TLS.");
}

void MySqlSession::LogIn(const core::Options& options, TlsMode tls) {
  const auto option = [&](const char* name, const char* otherwise) {
    return core::Find(options, name).value_or(otherwise);
  };
  const std::string host = option("host", "127.0.0.1");
  if (host.find_first_of(";,=/") != std::string::npos) {  // the library reads options from these
    throw Error(sqlstate::kInvalidParameter, "invalid host for source " + core::Quoted(name_),
                "Give one host name or IP address.");
  }
  const unsigned off = 0;
  const unsigned tcp = MYSQL_PROTOCOL_TCP;  // a socket would log in as the server's own account
  if (mysql_options(connection_, MYSQL_OPT_NONBLOCK, &kCoroutineStack) != 0) throw std::bad_alloc();
  mysql_options(connection_, MYSQL_OPT_LOCAL_INFILE, &off);
  mysql_options(connection_, MYSQL_OPT_PROTOCOL, &tcp);
  mysql_options(connection_, MARIADB_OPT_RESTRICTED_AUTH, kPasswordPlugins);
  mysql_options(connection_, MYSQL_OPT_MAX_ALLOWED_PACKET, &kLargestPacket);
  mysql_options(connection_, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  ConfigureTls(options, tls);

  const std::string user = option("user", "");
  const std::string password = option("password", "");  // null would mean: ask the environment
  const std::string database = option("dbname", "");
  MYSQL* connected = nullptr;
  bool is_greeted = false;
  Drive(mysql_real_connect_start(&connected, connection_, host.c_str(), user.c_str(),
                                 password.c_str(), database.empty() ? nullptr : database.c_str(),
                                 std::strtoul(option("port", "3306").c_str(), nullptr, 10), nullptr,
                                 0),
        [&](int ready) {
          is_greeted = is_greeted || MatchGreeting(tls);
          return mysql_real_connect_cont(&connected, connection_, ready);
        });

  const std::string failure = "could not connect to source " + core::Quoted(name_);
  if (connected == nullptr) {
    const std::string_view state = SqlState(mysql_errno(connection_), "");
    throw Error(state == sqlstate::kRemoteError ? sqlstate::kCannotConnect : state, failure,
                state == sqlstate::kInvalidPassword
                    ? kPasswordHint
                    : "Check the host, port, database and sslmode, and the login's grants.",
                mysql_error(connection_));
  }
  // The library leaves the socket blocking, which only its reads without TLS get around.
  const int socket = mysql_get_socket(connection_);
  fcntl(socket, F_SETFL, fcntl(socket, F_GETFL) | O_NONBLOCK);
  setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &kKeepaliveSeconds, sizeof kKeepaliveSeconds);
  setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &kKeepaliveSeconds, sizeof kKeepaliveSeconds);

  if (tls >= TlsMode::kRequire && mysql_get_ssl_cipher(connection_) == nullptr) RefusePlainText();
}

void MySqlSession::Fail() const {
  const std::string_view state = SqlState(mysql_errno(connection_), mysql_sqlstate(connection_));
  Error error(state, "source " + core::Quoted(name_) + ": " + mysql_error(connection_),
              HintFor(state), "MySQL error " + std::to_string(mysql_errno(connection_)) + ".");
  error.is_source_busy = limits_lock_waits_ && state == sqlstate::kLockNotAvailable;
  throw Error(error);
}

void MySqlSession::Start(const std::string& sql) {
  if (std::exchange(is_abandoned_, false)) {
    for (std::vector<std::optional<std::string_view>> unwanted; Next(unwanted);) {
    }
  }
  int failed = 0;
  Drive(mysql_real_query_start(&failed, connection_, sql.data(), sql.size()),
        [&](int ready) { return mysql_real_query_cont(&failed, connection_, ready); });
  if (failed != 0) Fail();
  if (mysql_field_count(connection_) == 0) return;
  result_ = mysql_use_result(connection_);
  if (result_ == nullptr) Fail();
}

std::vector<MySqlSession::Field> MySqlSession::Fields() const {
  std::vector<Field> fields;
  for (unsigned i = 0; i < mysql_num_fields(result_); ++i) {
    const MYSQL_FIELD& field = *mysql_fetch_field_direct(result_, i);
    const MARIADB_CHARSET_INFO* character_set = mariadb_get_charset_by_nr(field.charsetnr);
    fields.push_back({.name = field.name,
                      .column_type = ColumnType(field),
                      .character_set = character_set == nullptr ? "" : character_set->csname});
  }
  return fields;
}

void MySqlSession::StartDump(const std::string& file, std::uint32_t position,
                             std::uint32_t replica_id) {
  std::string request;
  const auto add = [&](std::uint32_t number, int bytes) {
    for (; bytes > 0; --bytes, number >>= 8U) request += static_cast<char>(number);
  };
  add(position, 4);
  add(replica_id == 0 ? 1 : 0, 2);  // the flag for not waiting
  add(replica_id, 4);
  request += file;
  suspended_ = true;  // the source would not read a goodbye
  if (connection_->methods->db_command(connection_, COM_BINLOG_DUMP, request.data(), request.size(),
                                       /*skip_check=*/1, nullptr) != 0)
    Fail();
}

std::string_view MySqlSession::NextEvent() {
  const unsigned long length = mysql_net_read_packet(connection_);
  if (mysql_errno(connection_) != 0) Fail();
  const auto* packet = reinterpret_cast<const char*>(connection_->net.read_pos);
  if (length == 0 || length > kLargestPacket || packet[0] != 0)
    throw Error(sqlstate::kRemoteError,
                "source " + core::Quoted(name_) + " sent fewer changes than it has");
  return {packet + 1, length - 1};
}

int MySqlSession::socket() const { return mysql_get_socket(connection_); }

unsigned MySqlSession::WarningCount() const { return mysql_warning_count(connection_); }

bool MySqlSession::Next(std::vector<std::optional<std::string_view>>& fields) {
  if (result_ == nullptr) return false;
  MYSQL_ROW row = nullptr;
  Drive(mysql_fetch_row_start(&row, result_),
        [&](int ready) { return mysql_fetch_row_cont(&row, result_, ready); });
  if (row == nullptr) {
    if (mysql_errno(connection_) != 0) Fail();  // a broken read looks just like the end
    mysql_free_result(std::exchange(result_, nullptr));
    return false;
  }
  const unsigned long* lengths = mysql_fetch_lengths(result_);
  fields.resize(result_->field_count);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    fields[i].reset();
    if (row[i] != nullptr) fields[i].emplace(row[i], lengths[i]);
  }
  return true;
}

}  // namespace tablesync::source
