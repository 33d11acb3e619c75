#include "source/mysql/login.h"

#include "pg/session.h"
#include "source/decoder.h"
#include "source/mysql/socket_watch.h"

namespace tablesync::source {

Readiness WaitForMySql(int socket, Readiness wanted) {
  SocketWatch::Watch(socket);
  const int events = pg::WaitForSocket(socket, (wanted.readable ? WL_SOCKET_READABLE : 0) |
                                                   (wanted.writable ? WL_SOCKET_WRITEABLE : 0));
  return {.readable = (events & WL_SOCKET_READABLE) != 0,
          .writable = (events & WL_SOCKET_WRITEABLE) != 0};
}

void LogIn(MySqlSession& session, const Server& server, const ServerNotes& notes) {
  core::Options login = LoginOptions(server);
  if (server.wrapper == kOwnWrapper) RequirePassword(server, login);
  if (!notes.remote_schema.empty()) login["dbname"] = notes.remote_schema;
  login.emplace("sslmode", notes.sslmode);
  for (auto& [name, value] : login) value = ToUtf8(value);
  const SocketWatch watch(LoginPatience(login));
  try {
    InLocalEncoding([&] { session.LogIn(login, ParseTlsMode(login["sslmode"])); });
  } catch (core::Error& error) {
    pg::CheckForInterrupts();
    if (SocketWatch::IsOverdue()) error.detail = "The server did not answer in time.";
    throw;
  }
}

}  // namespace tablesync::source
