// The connections of one unit of work: one per server, and so one snapshot of each.
#pragma once

#include "source/foreign_server.h"

namespace tablesync::source {

class Sources : pg::Pinned {
 public:
  using FindNotes = std::function<ServerNotes(const std::string& server)>;

  explicit Sources(FindNotes find_notes) : find_notes_(std::move(find_notes)) {}

  Connection& Local();
  RemoteConnection& Remote(const Server& server);

 private:
  FindNotes find_notes_;
  std::unique_ptr<Connection> local_;
  std::map<Oid, std::unique_ptr<RemoteConnection>> remote_;
};

}  // namespace tablesync::source
