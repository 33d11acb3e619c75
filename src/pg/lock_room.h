// How many locks one transaction can take before other sessions fail with "out of shared memory".
#pragma once

#include "pg/guard.h"

namespace tablesync::pg {

// An expression for any server. The server sizes its table of locks for two holders of each, so
// about half as many again fit if each has one. We take a quarter, and leave the rest to others.
inline constexpr const char* kLockRoomSql = R"(
  pg_catalog.current_setting('max_locks_per_transaction')::pg_catalog.int8 * 5 / 4 * (
    pg_catalog.current_setting('max_connections')::pg_catalog.int4 +
    pg_catalog.current_setting('max_prepared_transactions')::pg_catalog.int4 +
    pg_catalog.current_setting('max_worker_processes')::pg_catalog.int4 +
    pg_catalog.current_setting('max_wal_senders')::pg_catalog.int4 +
    pg_catalog.current_setting('autovacuum_max_workers')::pg_catalog.int4))";

// `server` names it in the error.
void RequireLockRoom(int64 needed, int64 room, const std::string& server);
void RequireLockRoomHere(int64 needed);

// Whether that many locks are more than a transaction's own share.
inline bool AreManyLocks(std::size_t count) {
  return count > static_cast<std::size_t>(max_locks_per_xact);
}

}  // namespace tablesync::pg
