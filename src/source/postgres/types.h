// Which type of the warehouse a PostgreSQL source's column gets.
#pragma once

#include "source/postgres/session.h"

namespace tablesync::source {

// Replaces the remote type in each column with the warehouse's.
void MapTypes(PostgresSession& session, const std::vector<Column*>& columns);

}  // namespace tablesync::source
