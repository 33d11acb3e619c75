// The connections of one atomic run: one for each address and login, and so one snapshot of each.
#pragma once

#include "source/foreign_server.h"
#include "source/local_connection.h"

namespace tablesync::source {

class Sources : pg::NonCopyable {
 public:
  using FindNotes = std::function<ServerNotes(const std::string& server)>;

  explicit Sources(FindNotes find_notes) : find_notes_(std::move(find_notes)) {}

  LocalConnection& Local() { return local_; }
  RemoteConnection& Remote(const Server& server);
  const ServerNotes& NotesOf(const Server& server);

  // For foreign tables that a local query reads. postgres_fdw notices neither row security nor
  // another format of money, so a connection of ours looks out for both.
  void WatchWrapper(const std::set<pg::ForeignRead>& reads);

  // See Connection::CheckSnapshot. This covers the wrappers' own sessions too.
  void CheckSnapshots();

 private:
  FindNotes find_notes_;
  LocalConnection local_;
  std::set<Oid> watched_;  // foreign tables
  std::map<Oid, ServerNotes> notes_;
  // By kind of database, role and the options of the login.
  std::map<std::tuple<std::string, Oid, core::Options>, std::unique_ptr<RemoteConnection>> remote_;
};

}  // namespace tablesync::source
