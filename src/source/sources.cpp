#include "source/sources.h"

#include "pg/session.h"
#include "source/foreign_table.h"

namespace tablesync::source {

RemoteConnection& Sources::Remote(const Server& server) {
  if (server.driver == nullptr) {
    core::Names products;
    for (const Driver* driver : Drivers()) products.push_back(driver->product);
    throw core::Error(
        core::sqlstate::kNotSupported,
        "server " + core::Quoted(server.name) + " is neither " + core::Join(products, " nor "),
        "Leave out server, and write the query over its foreign tables.");
  }
  const ServerNotes& notes = NotesOf(server);
  core::Options login = LoginOptions(server);
  login.emplace("sslmode", notes.sslmode);
  const std::tuple key(server.driver->product, GetUserId(), login);
  if (!remote_.contains(key)) remote_.emplace(key, server.driver->connect(server, notes));
  return *remote_.at(key);
}

const ServerNotes& Sources::NotesOf(const Server& server) {
  if (!notes_.contains(server.oid)) notes_.emplace(server.oid, find_notes_(server.name));
  return notes_.at(server.oid);
}

void Sources::WatchWrapper(const std::set<pg::ForeignRead>& reads) {
  std::map<std::pair<Oid, Oid>, std::vector<WrappedTable>> by_login;
  for (const pg::ForeignRead& read : reads) {
    watched_.insert(read.table);
    const pg::Table table = pg::DescribeTable(read.table, NoLock);
    const std::optional<Server> server = ServerOf(table);
    if (!server || server->driver->can_watch_wrapper == nullptr) continue;
    by_login[{server->oid, read.role}].push_back(
        {.remote_name = RemoteNameOf(table, *server), .attributes = table.attributes});
  }
  for (const auto& [login, tables] : by_login) {
    const pg::RoleSwitch role(login.second);
    const Server server = DescribeServer(login.first);
    if (!server.driver->can_watch_wrapper(server)) continue;
    try {
      Remote(server).WatchWrapper(tables);
    } catch (const ServerTooOld&) {
      continue;  // the wrapper is the only way to read such a server
    }
  }
}

void Sources::CheckSnapshots() {
  // Those that only a function reads were not known when the source was described.
  std::set<pg::ForeignRead> unwatched = local_.foreign_scans();
  std::erase_if(unwatched,
                [this](const pg::ForeignRead& scan) { return watched_.contains(scan.table); });
  WatchWrapper(unwatched);

  std::set<std::pair<Oid, Oid>> checked;  // servers and roles
  for (const pg::ForeignRead& scan : local_.foreign_scans()) {
    const std::optional<Server> server = ServerOf(pg::DescribeTable(scan.table, NoLock));
    if (!server || server->driver->check_wrapper_snapshot == nullptr ||
        !checked.emplace(server->oid, scan.role).second)
      continue;
    const pg::RoleSwitch role(scan.role);
    server->driver->check_wrapper_snapshot(*server, scan.table);
  }
  local_.CheckSnapshot();
  for (const auto& [login, connection] : remote_) connection->CheckSnapshot();
}

}  // namespace tablesync::source
