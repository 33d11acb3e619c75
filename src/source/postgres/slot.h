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

// Why reading the log would harm the source, or NULL. A slot without a limit can fill its disk. And
// if any client counts as a synchronous standby, its commits could wait for us in place of a real
// one, while we wait for them to be visible.
inline constexpr const char* kHarmSql = R"(CASE
    WHEN current_setting('max_slot_wal_keep_size') = '-1' THEN 'the source has no max_slot_wal_keep_size'
    WHEN current_setting('synchronous_standby_names') LIKE '%*%'
      THEN 'the source would take us for a synchronous standby' END)";

// Waits for the end of the transactions that are writing now. A later snapshot then sees every
// commit that was in the log before the call. False if `milliseconds` pass first.
bool WaitOutTransactions(PostgresSession& session, int milliseconds);

// Throws LogUnusable for a server whose log we cannot read.
void RequireVersion(const PostgresSession& session);
// Makes the slot if it is missing or lost, and `may_make` it. Throws LogUnusable if there is none
// then.
void EnsureSlot(PostgresSession& session, const ServerNotes& notes, bool may_make);
// Waits a few seconds for a run that is reading it.
void DropSlot(PostgresSession& session, const std::string& slot);

// What the source lacks, and how the slot is doing.
LogState InspectSlot(RemoteConnection& connection, const ServerNotes& notes);

}  // namespace tablesync::source
