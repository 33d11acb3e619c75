#include "source/sources.h"

#include "pg/session.h"
#include "source/foreign_table.h"
#include "source/my_connection.h"
#include "source/pq_connection.h"

namespace tablesync::source {
namespace {

// Such a login works only within the wrapper.
bool BorrowsClientLogin(const Server& server) {
  const core::Options login = LoginOptions(server);
  return !login.contains("password") &&
         (login.contains("use_scram_passthrough") || login.contains("gssdelegation"));
}

bool HasUserMapping(const Server& server) {
  return pg::ExecutePrepared(
             "SELECT FROM pg_catalog.pg_user_mappings"
             " WHERE srvname = $1 AND usename IN (current_user, 'public')",
             {server.name})
             .processed > 0;
}

}  // namespace

RemoteConnection& Sources::Remote(const Server& server) {
  if (!server.dialect) {
    throw core::Error(core::sqlstate::kNotSupported,
                      "server " + core::Quoted(server.name) + " is neither PostgreSQL nor MySQL",
                      "Leave out server, and write the query over its foreign tables.");
  }
  const std::pair key(server.oid, GetUserId());
  if (!remote_.contains(key)) {
    const ServerNotes notes = find_notes_(server.name);
    if (server.dialect == core::Dialect::kMySql) {
      remote_.emplace(key, std::make_unique<MyConnection>(server, notes));
    } else {
      remote_.emplace(key, std::make_unique<PqConnection>(server, notes));
    }
  }
  return *remote_.at(key);
}

void Sources::WatchWrapper(const std::set<pg::ForeignRead>& reads) {
  std::map<std::pair<Oid, Oid>, std::vector<pg::Table>> by_login;
  for (const pg::ForeignRead& read : reads) {
    pg::Table table = pg::DescribeTable(read.table, NoLock);
    const std::optional<Server> server = ServerOf(table);
    if (!server || server->dialect != core::Dialect::kPostgres) continue;
    by_login[{server->oid, read.role}].push_back(std::move(table));
  }
  for (const auto& [login, tables] : by_login) {
    const pg::RoleSwitch role(login.second);
    const Server server = DescribeServer(login.first);
    if (BorrowsClientLogin(server)) continue;
    try {
      static_cast<PqConnection&>(Remote(server)).WatchWrapper(server, tables);
    } catch (const PqConnection::TooOld&) {
      continue;  // the wrapper is the only way to read such a server
    }
  }
}

void Sources::CheckSnapshots() {
  std::set<pg::ForeignRead> hidden;
  for (const Oid table : local_.HiddenForeignTables()) {
    const std::optional<Server> server = ServerOf(pg::DescribeTable(table, NoLock));
    if (server && HasUserMapping(*server)) hidden.insert({table, GetUserId()});
  }
  WatchWrapper(hidden);
  local_.CheckSnapshot();
  for (const auto& [login, connection] : remote_) connection->CheckSnapshot();
}

}  // namespace tablesync::source
