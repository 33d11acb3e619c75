// The connections of one atomic run: one for each address and login, and so one snapshot of each.
#pragma once

#include "source/foreign_server.h"
#include "source/local_connection.h"
#include "source/pool.h"

namespace tablesync::source {

class Sources : pg::NonCopyable {
 public:
  using FindNotes = std::function<ServerNotes(const std::string& server)>;

  // `kept` has connections that outlast this object.
  explicit Sources(FindNotes find_notes, Pool* kept = nullptr)
      : find_notes_(std::move(find_notes)), pool_(kept != nullptr ? *kept : own_pool_) {}
  ~Sources();

  // For a run that holds some of a source's tables while it waits for others: see
  // RemoteConnection::LimitLockWaits. Call it before any connection is made.
  void LimitLockWaits(int milliseconds) { lock_patience_ms_ = milliseconds; }
  // The same for the wrappers' own sessions, once all sources are described. Otherwise DDL could
  // queue behind a direct read, a wrapper behind the DDL, and we behind the wrapper for ever.
  void LimitWrapperWaits();

  LocalConnection& Local() { return local_; }
  RemoteConnection& Remote(const Server& server);
  ChangeLog& Log(const Server& server) { return pool_.Log(server, NotesOf(server)); }
  const ServerNotes& NotesOf(const Server& server);

  // For foreign tables that a local query reads. postgres_fdw notices neither row security nor
  // another format of money, so a connection of ours looks out for both.
  void WatchWrapper(const std::set<pg::ForeignRead>& reads);

  // Our own wrapper reads these over the run's connections from now on, and so in its snapshots.
  // See Connection::LockBeforeSnapshot for when to call this.
  void LendToWrapper(const std::set<pg::ForeignRead>& reads);
  [[nodiscard]] bool LentMayMissRows(const std::set<pg::ForeignRead>& reads) const;
  // Null unless a run has lent a connection for this read, and is fetching its local query's rows.
  // At other times a direct read may be using it.
  static RemoteConnection* LentFor(const pg::ForeignRead& read);
  static bool IsLent(const RemoteConnection* connection);

  // See Connection::CheckSnapshot. This covers the wrappers' own sessions too.
  void CheckSnapshots();

 private:
  FindNotes find_notes_;
  LocalConnection local_;
  std::optional<int> lock_patience_ms_;
  std::map<Oid, Oid> watched_;  // foreign tables, each with the role that reads it
  std::map<Oid, ServerNotes> notes_;
  std::map<pg::ForeignRead, RemoteConnection*> lent_;
  Pool own_pool_{/*is_kept=*/false};
  Pool& pool_;
};

}  // namespace tablesync::source
