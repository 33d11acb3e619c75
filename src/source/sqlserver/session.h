// A connection of FreeTDS's db-lib.
//
// sybdb.h clashes with the server's headers, so this class knows nothing of the server. All its
// text is UTF-8.
#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/options.h"
#include "core/sqlserver_types.h"
#include "source/remote.h"

struct tds_dblib_dbprocess;

namespace tablesync::source {

class SqlServerSession {
 public:
  using Fields = std::vector<std::optional<std::string_view>>;

  struct ResultColumn {
    std::string name;
    core::SqlServerType type;
  };

  // The library blocks. While it does, `look_up` is called on each signal and about once a second,
  // and can end the wait and the connection by throwing.
  SqlServerSession(std::string source_name, std::function<void()> look_up);
  SqlServerSession(const SqlServerSession&) = delete;
  SqlServerSession& operator=(const SqlServerSession&) = delete;
  ~SqlServerSession();

  // `options` have libpq's names.
  void LogIn(const core::Options& options, long patience_ms);

  // Sends a batch with at most one result.
  void Start(const std::string& sql);
  [[nodiscard]] std::vector<ResultColumn> Columns() const;

  // False once the server has confirmed the end of the rows. Binary values come as their bytes, and
  // all others as text, with times in UTC. They last until the next call.
  bool Next(Fields& fields);
  [[nodiscard]] bool IsBinary(std::size_t column) const;

  // See RemoteConnection::AbandonStream and LimitLockWaits.
  void Abandon() { is_abandoned_ = true; }
  void NoteLockLimit() { limits_lock_waits_ = true; }

 private:
  class Handlers;
  struct Message {
    int number = 0;
    std::string text;
  };

  void Open(const core::Options& options, const std::string& configuration);
  [[noreturn]] void RefuseLogin(bool is_late);
  void SkipRest();
  [[nodiscard]] bool HasFailed() const { return interruption_ || server_error_ || library_error_; }
  [[noreturn]] void Fail();
  std::string_view TextOf(int column, std::string_view bytes);

  std::string name_;
  std::function<void()> look_up_;
  tds_dblib_dbprocess* process_ = nullptr;
  std::function<bool()> keeps_waiting_;  // during a login
  std::exception_ptr interruption_;
  std::optional<Message> server_error_, library_error_;  // the first of each
  int system_error_ = 0;
  std::vector<int> types_;  // of the open result; empty if there is none
  std::vector<std::string> texts_;
  std::uint64_t rows_ = 0;
  bool is_abandoned_ = false;
  bool limits_lock_waits_ = false;
};

}  // namespace tablesync::source
