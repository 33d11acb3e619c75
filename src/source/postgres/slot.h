// The life of the one replication slot that we have on a source. Each function takes a session that
// is in no transaction.
#pragma once

#include "source/change_log.h"
#include "source/postgres/session.h"

namespace tablesync::source {

// The same over every connection to a server, until that restarts or recovers from a crash.
inline constexpr const char* kServerIdentitySql =
    "concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), extract(epoch FROM "
    "pg_stat_get_bgwriter_stat_reset_time()))";

// Waits for the end of the transactions that are writing now. A later snapshot then sees every
// commit that was in the log before the call. False if `milliseconds` pass first.
bool WaitOutTransactions(PostgresSession& session, int milliseconds);

// Makes the slot if it is missing or lost, and `may_make` it. Throws LogUnusable if there is none
// then.
void EnsureSlot(PostgresSession& session, const ServerNotes& notes, bool may_make);
// Waits a few seconds for a run that is reading it.
void DropSlot(PostgresSession& session, const std::string& slot);

// What the source lacks, and how the slot is doing.
LogState InspectSlot(RemoteConnection& connection, const ServerNotes& notes);

}  // namespace tablesync::source
