// A MariaDB Connector/C connection that never blocks except in the wait that it is given.
//
// mysql.h clashes with the server's headers, so this class knows nothing of the server. All its
// text is UTF-8.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/options.h"
#include "source/remote.h"

struct st_mysql;
struct st_mysql_res;

namespace tablesync::source {

struct Readiness {
  bool readable;
  bool writable;
};

class MySqlSession {
 public:
  using Wait = std::function<Readiness(int socket, Readiness wanted)>;

  struct Field {
    std::string name;
    std::string column_type;    // as information_schema would spell it
    std::string character_set;  // empty if the library does not know it
  };

  MySqlSession(std::string source_name, Wait wait);
  MySqlSession(const MySqlSession&) = delete;
  MySqlSession& operator=(const MySqlSession&) = delete;
  ~MySqlSession();

  // `options` have libpq's names.
  void LogIn(const core::Options& options, TlsMode tls);

  void Start(const std::string& sql);
  [[nodiscard]] std::vector<Field> Fields() const;

  // False once the server has confirmed the end of the rows. They last until the next call.
  bool Next(std::vector<std::optional<std::string_view>>& fields);

  // See RemoteConnection::AbandonStream.
  void Abandon() { is_abandoned_ = true; }

  // Those of the last statement, once its rows are read.
  [[nodiscard]] unsigned WarningCount() const;
  // Asks for the binary log, after which the session takes nothing else. With `replica_id` zero it
  // ends where the log does. These two block.
  void StartDump(const std::string& file, std::uint32_t position, std::uint32_t replica_id);
  std::string_view NextEvent();
  [[nodiscard]] int socket() const;

  // See RemoteConnection::LimitLockWaits.
  void NoteLockLimit() { limits_lock_waits_ = true; }
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  template <typename Resume>
  void Drive(int status, Resume resume);
  void ConfigureTls(const core::Options& options, TlsMode tls);
  bool MatchGreeting(TlsMode tls);
  [[noreturn]] void RefusePlainText() const;
  [[noreturn]] void Fail() const;

  std::string name_;
  Wait wait_;
  st_mysql* connection_;
  st_mysql_res* result_ = nullptr;
  bool suspended_ = false;
  bool is_abandoned_ = false;
  bool limits_lock_waits_ = false;
};

}  // namespace tablesync::source
