// A MariaDB Connector/C connection that never blocks except in the wait that it is given.
//
// mysql.h clashes with the server's headers, so this class knows nothing of the server. All its
// text is UTF-8.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/options.h"

struct st_mysql;
struct st_mysql_res;

namespace tablesync::source {

struct Readiness {
  bool readable;
  bool writable;
};

enum class TlsMode { kPrefer, kDisable, kAllow, kRequire, kVerifyCa, kVerifyFull };
TlsMode ParseTlsMode(const std::string& sslmode);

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

  // `options` are those of mysql_fdw.
  void LogIn(const core::Options& options, TlsMode tls);

  void Start(const std::string& sql);
  [[nodiscard]] std::vector<Field> Fields() const;

  // False once the server has confirmed the end of the rows. They last until the next call.
  bool Next(std::vector<std::optional<std::string_view>>& fields);

  // Those of the last statement, once its rows are read.
  [[nodiscard]] unsigned WarningCount() const;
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
};

}  // namespace tablesync::source
