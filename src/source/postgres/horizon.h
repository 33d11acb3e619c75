// What a PostgreSQL source can tell about the transactions that its snapshot has seen.
#pragma once

#include "source/postgres/session.h"

namespace tablesync::source {

Horizon ReadHorizon(PostgresSession& session, const core::QualifiedName& table);

// The rows that transactions from `oldest_running` on have written, and perhaps some much older
// ones: xmin has no epoch.
std::string WrittenSince(int64 oldest_running);

}  // namespace tablesync::source
