#include "source/sources.h"

#include "pg/session.h"
#include "source/foreign_table.h"

namespace tablesync::source {
namespace {

bool HasUserMapping(const Server& server) {
  return pg::ExecutePrepared(
             "SELECT FROM pg_catalog.pg_user_mappings"
             " WHERE srvname = $1 AND usename IN (current_user, 'public')",
             {server.name})
             .processed > 0;
}

}  // namespace

RemoteConnection& Sources::Remote(const Server& server) {
  if (server.driver == nullptr) {
    core::Names products;
    for (const Driver* driver : Drivers()) products.push_back(driver->product);
    throw core::Error(
        core::sqlstate::kNotSupported,
        "server " + core::Quoted(server.name) + " is neither " + core::Join(products, " nor "),
        "Leave out server, and write the query over its foreign tables.");
  }
  const std::pair key(server.oid, GetUserId());
  if (!remote_.contains(key))
    remote_.emplace(key, server.driver->connect(server, find_notes_(server.name)));
  return *remote_.at(key);
}

void Sources::WatchWrapper(const std::set<pg::ForeignRead>& reads) {
  std::map<std::pair<Oid, Oid>, std::vector<WrappedTable>> by_login;
  for (const pg::ForeignRead& read : reads) {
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
  std::set<pg::ForeignRead> hidden;
  for (const Oid table : local_.HiddenForeignTables()) {
    const std::optional<Server> server = ServerOf(pg::DescribeTable(table, NoLock));
    if (server && HasUserMapping(*server)) hidden.insert({.table = table, .role = GetUserId()});
  }
  WatchWrapper(hidden);
  local_.CheckSnapshot();
  for (const auto& [login, connection] : remote_) connection->CheckSnapshot();
}

}  // namespace tablesync::source
