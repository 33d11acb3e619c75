// A libpq connection that can be cancelled at every wait.
#pragma once

#include <libpq-fe.h>

#include "source/foreign_server.h"

namespace tablesync::source {

class PostgresSession : pg::NonCopyable {
 public:
  using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

  // Logs in under the rules of postgres_fdw.
  explicit PostgresSession(const Server& server);
  ~PostgresSession();

  // Several statements of our own. Returns the rows of the last one that has any.
  std::vector<pg::Values> RunScript(const std::string& sql);

  // These use the extended protocol, in which a user's text cannot become a second statement.
  std::vector<pg::Values> Query(const std::string& sql, const core::Names& parameters = {});
  Result Describe(const std::string& sql);
  void StartCopy(const std::string& sql);  // does not wait, so both servers can work

  // Empty once the COPY has ended well. The data lasts until the next call.
  std::span<char> NextCopyData();

  [[nodiscard]] int version() const { return PQserverVersion(connection_.get()); }
  [[nodiscard]] std::string Parameter(const char* name) const;

 private:
  void LogIn(const core::Options& options);
  void Send(const std::string& sql, const core::Names& parameters);
  void Flush(int sent);
  void AwaitInput();
  Result Finish();
  [[nodiscard]] core::Error Failure(const PGresult* result) const;

  std::string name_;
  bool awaits_copy_ = false;
  SocketReservation reservation_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
  std::unique_ptr<char, decltype(&PQfreemem)> copy_data_{nullptr, PQfreemem};
};

}  // namespace tablesync::source
