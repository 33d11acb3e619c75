// What a PostgreSQL source can tell about the transactions that its snapshot has seen.
#pragma once

#include "source/postgres/catalog.h"

namespace tablesync::source {

std::vector<Horizon> ReadHorizons(PostgresSession& session, const TableNames& tables);

// The rows that transactions from `xid` on have written, and perhaps some much older ones: xmin has
// no epoch. Also all rows of the partitions with these OIDs.
std::string WrittenSince(int64 xid, const core::Names& new_partitions);

}  // namespace tablesync::source
