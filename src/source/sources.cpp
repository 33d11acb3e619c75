#include "source/sources.h"

#include "source/local_connection.h"
#include "source/my_connection.h"
#include "source/pq_connection.h"

namespace tablesync::source {

Connection& Sources::Local() {
  if (!local_) local_ = std::make_unique<LocalConnection>();
  return *local_;
}

RemoteConnection& Sources::Remote(const Server& server) {
  if (!server.dialect) {
    throw core::Error(core::sqlstate::kNotSupported,
                      "server " + core::Quoted(server.name) + " is neither PostgreSQL nor MySQL",
                      "Leave out server, and write the query over its foreign tables.");
  }
  std::unique_ptr<RemoteConnection>& connection = remote_[server.oid];
  if (connection) return *connection;
  const ServerNotes notes = find_notes_(server.name);
  if (server.dialect == core::Dialect::kMySql) {
    connection = std::make_unique<MyConnection>(server, notes);
  } else {
    connection = std::make_unique<PqConnection>(server, notes);
  }
  return *connection;
}

}  // namespace tablesync::source
