// A libpq connection that can be cancelled at every wait.
#pragma once

#include <libpq-fe.h>

#include "source/foreign_server.h"

namespace tablesync::source {

class PostgresSession : pg::NonCopyable {
 public:
  using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

  // Logs in under the rules of postgres_fdw.
  explicit PostgresSession(const Server& server, bool for_replication = false);
  ~PostgresSession();

  // Statements after which values have the same text on every server, and no time limit holds.
  [[nodiscard]] std::string SetupSql() const;

  // Several statements of our own. Returns the rows of the last one that has any.
  std::vector<pg::Values> RunScript(const std::string& sql);

  // These use the extended protocol, in which a user's text cannot become a second statement.
  std::vector<pg::Values> Query(const std::string& sql, const core::Names& parameters = {});
  Result Describe(const std::string& sql);

  // It does not wait, so that both servers can work. Pgpool-II crashes on a COPY in the extended
  // protocol, so a user's text within it must have passed through one of the two above.
  void StartCopy(const std::string& script);

  // Empty once the COPY has ended well. The data lasts until the next call.
  std::span<char> NextCopyData();
  // Those of a later statement in the same script.
  [[nodiscard]] const std::vector<pg::Values>& rows_after_copy() const { return rows_after_copy_; }

  // On a replication connection, which otherwise takes only RunScript.
  void StartStream(const std::string& command);
  // Empty if no whole message has come. It lasts until the next call.
  std::span<char> ReceiveFromStream();
  // Whether the last message needed a read of the socket, as one shortly before it did.
  [[nodiscard]] bool IsTrickling() const { return is_trickling_; }
  void SendToStream(std::string_view message);
  void EndStream();  // returns once the source has taken all that was sent
  void AwaitInput(long milliseconds);

  void LimitLockWaits(int milliseconds);
  [[nodiscard]] bool limits_lock_waits() const { return limits_lock_waits_; }

  [[nodiscard]] int version() const { return PQserverVersion(connection_.get()); }
  [[nodiscard]] std::string Parameter(const char* name) const;

 private:
  void LogIn(const core::Options& options);
  void Send(const std::string& sql, const core::Names& parameters);
  void Flush(int sent);
  Result Finish();
  [[nodiscard]] core::Error Failure(const PGresult* result) const;

  std::string name_;
  std::vector<pg::Values> rows_after_copy_;
  bool awaits_copy_ = false;
  bool is_trickling_ = false;
  int since_last_read_ = 0;  // messages
  bool limits_lock_waits_ = false;
  SocketReservation reservation_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
  std::unique_ptr<char, decltype(&PQfreemem)> copy_data_{nullptr, PQfreemem};
};

}  // namespace tablesync::source
