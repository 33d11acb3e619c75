// Describes tables of a PostgreSQL source, in the same few statements however many they are.
#pragma once

#include "source/expected_tables.h"
#include "source/postgres/session.h"

namespace tablesync::source {

struct PostgresTable {
  Shape shape;
  bool may_lock = false;  // LOCK TABLE is allowed, and a read would meet no row security
  int64 relations = 0;    // the table and its partitions
  int64 indexes = 0;      // of all those
};

// Nothing for a table that does not exist.
std::vector<std::optional<PostgresTable>> DescribeTables(PostgresSession& session,
                                                         const TableNames& tables);

// Starts a statement. `given` has the `place`, `schema_name` and `table_name` of each table. `root`
// has the `place` and `oid` of each table that exists. `part` has that `place` for the table and
// for each of its partitions, and their `oid`. It takes no locks.
std::string WithPartitions(const TableNames& tables);

}  // namespace tablesync::source
