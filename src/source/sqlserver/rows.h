// Streams a query's rows from SQL Server.
//
// Text is fetched as the bytes of an nvarchar. FreeTDS would take a collation that it does not know
// for Latin-1, and turn half a surrogate pair into a question mark, or give up on the whole result.
#pragma once

#include "source/decoder.h"
#include "source/sqlserver/session.h"

namespace tablesync::source {

pg::Stream StreamSqlServerRows(SqlServerSession& session, Fetch fetch);

// For small results of our own statements.
std::vector<pg::Values> QuerySqlServer(SqlServerSession& session, const std::string& sql);

}  // namespace tablesync::source
