// Streams a query's rows from MySQL's text protocol.
#pragma once

#include "source/decoder.h"
#include "source/mysql/session.h"

namespace tablesync::source {

// The stream fails at its end if the server warned that it cut or changed data.
pg::Stream StreamMySqlRows(MySqlSession& session, Fetch fetch);

// For small results of our own statements.
std::vector<pg::Values> QueryMySql(MySqlSession& session, const std::string& sql);

}  // namespace tablesync::source
