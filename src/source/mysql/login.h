// Connects a MySqlSession to a foreign server, and lets it wait as the rest of the server does.
#pragma once

#include "source/foreign_server.h"
#include "source/mysql/session.h"

namespace tablesync::source {

Readiness WaitForMySql(int socket, Readiness wanted);
void LogIn(MySqlSession& session, const Server& server, const ServerNotes& notes);

}  // namespace tablesync::source
