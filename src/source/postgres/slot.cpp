#include "source/postgres/slot.h"

#include "pg/session.h"

namespace tablesync::source {
namespace {

using core::Literal;

constexpr int kOldestVersion = 150000;
constexpr int kMakingSeconds = 10;
constexpr long kPollMilliseconds = 20;

struct Facts {
  std::string obstacle;
  bool has_slot, is_lost, is_ourselves;
};

Facts ReadFacts(PostgresSession& session, const ServerNotes& notes) {
  const pg::Values row = session
                             .RunScript(R"(
      SELECT CASE
          WHEN pg_is_in_recovery() THEN 'the source is a standby'
          WHEN current_setting('wal_level') <> 'logical' THEN 'the source has too low a wal_level'
          WHEN NOT EXISTS (SELECT FROM pg_publication WHERE pubname = )" +
                                        Literal(notes.publication) + R"()
            THEN 'the publication is missing'
          ELSE )" + kHarmSql + R"( END,
        slot_name, wal_status = 'lost' OR plugin <> 'pgoutput' OR database <> current_database()
          OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL,
        pg_postmaster_start_time() = )" +
                                        Literal(pg::TimeText(PgStartTime)) + R"(
      FROM (SELECT) one LEFT JOIN pg_replication_slots s ON slot_name = )" +
                                        Literal(notes.slot))
                             .at(0);
  return {.obstacle = row[0].value_or(""),
          .has_slot = row[1].has_value(),
          .is_lost = row[2] == "t",
          .is_ourselves = row[3] == "t"};
}

// A transaction may have logged its commit before the slot begins, and still not be visible. Until
// those have ended, the slot has a temporary name, so that no run starts from it.
void MakeSlot(PostgresSession& session, const std::string& slot) {
  const LogUnusable busy("the slot cannot be made until the source's open transactions have ended");
  const std::string draft = Literal(slot) + " || '_' || pg_backend_pid()";
  try {
    session.RunScript("SET lock_timeout = '" + std::to_string(kMakingSeconds) + "s'");
    session.RunScript("SELECT pg_create_logical_replication_slot(" + draft + ", 'pgoutput', true)");
  } catch (const core::Error& error) {
    if (error.sqlstate == core::sqlstate::kLockNotAvailable) throw LogUnusable(busy);
    throw;
  }
  if (!WaitOutTransactions(session, 1000 * kMakingSeconds)) throw LogUnusable(busy);
  // Another run may have been quicker.
  session.RunScript(
      "SELECT pg_copy_logical_replication_slot(" + draft + ", " + Literal(slot) +
      ", false) WHERE NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = " +
      Literal(slot) + ")");
  session.RunScript("SELECT pg_drop_replication_slot(" + draft + ")");
}

// Publishing a table without a replica identity would make the source's own updates fail. From
// version 18, so would a generated column in that identity.
std::string PublicationSql(RemoteConnection& connection, const ServerNotes& notes,
                           const std::string& name) {
  const pg::Value tables = connection
                               .Ask(R"(
      SELECT string_agg(format('%I.%I', nspname, relname), ', ' ORDER BY relname)
      FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      WHERE nspname = )" + Literal(notes.remote_schema) +
                                    R"( AND relkind IN ('r', 'p') AND NOT relispartition
        AND NOT (relkind = 'r' AND relhassubclass)
        AND NOT EXISTS (
          SELECT FROM pg_class p
          WHERE p.oid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid)) || c.oid)
            AND (p.relpersistence <> 'p' OR NOT EXISTS (
              SELECT FROM pg_index WHERE indrelid = p.oid AND indimmediate AND indisvalid AND CASE p.relreplident
                WHEN 'i' THEN indisreplident WHEN 'n' THEN false ELSE indisprimary END
                AND NOT EXISTS (
                  SELECT FROM pg_attribute WHERE attrelid = p.oid AND attgenerated <> ''
                    AND (p.relreplident = 'f' OR attnum = ANY (indkey)))))))")
                               .at(0)[0];
  return "CREATE PUBLICATION " + std::string(pg::Call(quote_identifier, name.c_str())) +
         (tables ? " FOR TABLE " + *tables : "") + ";";
}

}  // namespace

bool WaitOutTransactions(PostgresSession& session, int milliseconds) {
  const std::string running =
      "SELECT coalesce(array_agg(transactionid::text), '{}') FROM pg_locks"
      " WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock' AND granted";
  const TimestampTz start = GetCurrentTimestamp();
  for (std::string left = *session.RunScript(running).at(0)[0]; left != "{}";
       pg::WaitForLatch(kPollMilliseconds)) {
    if (TimestampDifferenceExceeds(start, GetCurrentTimestamp(), milliseconds)) return false;
    left = *session.RunScript(running + " AND transactionid::text = ANY (" + Literal(left) + ")")
                .at(0)[0];
  }
  return true;
}

void RequireVersion(const PostgresSession& session) {
  if (session.version() < kOldestVersion)
    throw LogUnusable("the source is older than PostgreSQL 15");
}

void EnsureSlot(PostgresSession& session, const ServerNotes& notes, bool may_make) {
  const Facts facts = ReadFacts(session, notes);
  // A slot that no run can move would fill the source's disk.
  const bool is_useless = facts.is_lost || !facts.obstacle.empty();
  if (facts.has_slot && is_useless && may_make) DropSlot(session, notes.slot);
  if (!facts.obstacle.empty()) throw LogUnusable(facts.obstacle);
  if (facts.has_slot && !facts.is_lost) return;
  // Making it waits for every transaction on that server, and so would wait for this one.
  if (!may_make || (facts.is_ourselves && TransactionIdIsValid(GetTopTransactionIdIfAny())))
    throw LogUnusable("the slot is not made yet");
  MakeSlot(session, notes.slot);
}

void DropSlot(PostgresSession& session, const std::string& slot) {
  constexpr int kMostPolls = 250;
  const std::string ours = " FROM pg_replication_slots WHERE slot_name = " + Literal(slot);
  for (int polls = 0;
       polls < kMostPolls && !session.RunScript("SELECT" + ours + " AND active").empty(); ++polls)
    pg::WaitForLatch(kPollMilliseconds);
  session.RunScript("SELECT pg_drop_replication_slot(slot_name)" + ours);
}

LogState InspectSlot(RemoteConnection& connection, const ServerNotes& notes) {
  const pg::Values row = connection
                             .Ask(R"(
      SELECT current_setting('server_version_num')::int4, pg_is_in_recovery(), current_setting('wal_level'),
        current_setting('max_slot_wal_keep_size', true), current_setting('max_wal_senders'),
        (SELECT count(*) FROM pg_replication_slots) + 2 > current_setting('max_replication_slots')::int4,
        (SELECT CASE WHEN NOT (rolsuper OR rolreplication OR EXISTS (
           SELECT FROM pg_roles m WHERE m.rolname = 'rds_replication' AND pg_has_role(m.oid, 'USAGE')))
         THEN quote_ident(rolname) END FROM pg_roles WHERE rolname = current_user),
        (SELECT pubinsert AND pubupdate AND pubdelete FROM pg_publication WHERE pubname = )" +
                                  Literal(notes.publication) + R"(),
        slot_name, to_jsonb(s) ->> 'wal_status',
        CASE WHEN NOT pg_is_in_recovery() THEN (pg_current_wal_lsn() - restart_lsn)::int8 END,
        current_setting('synchronous_standby_names') LIKE '%*%',
        (SELECT count(*) + 10 FROM pg_replication_slots),
        (SELECT 10 + coalesce(2 * div(max(pg_current_wal_lsn() - restart_lsn), 1073741824), 0)
         FROM pg_replication_slots WHERE NOT pg_is_in_recovery())
      FROM (SELECT) one LEFT JOIN pg_replication_slots s ON slot_name = )" +
                                  Literal(notes.slot))
                             .at(0);
  if (std::stoi(*row[0]) < kOldestVersion) return {.missing = {"PostgreSQL 15 or later"}};
  if (row[1] == "t") return {.missing = {"a primary server in place of this standby"}};

  LogState state;
  const auto need = [&](bool is_missing, const std::string& what) {
    if (is_missing) state.missing.push_back(what);
  };
  const std::string restart = "  -- and restart";
  need(row[2] != "logical", "ALTER SYSTEM SET wal_level = logical;" + restart);
  need(row[4] == "0", "ALTER SYSTEM SET max_wal_senders = 10;" + restart);
  need(row[5] == "t" && !row[8],
       "ALTER SYSTEM SET max_replication_slots = " + *row[12] + ";" + restart);
  need(row[3] == "-1",
       "ALTER SYSTEM SET max_slot_wal_keep_size = '" + *row[13] +
           "GB'; SELECT pg_reload_conf();"
           "  -- any slot that falls further behind is lost, also that of a standby");
  need(row[6].has_value(), "ALTER ROLE " + row[6].value_or("") + " REPLICATION;");
  need(row[11] == "t",
       "a synchronous_standby_names that lists its standbys in place of *, which we would match");
  if (!row[7]) state.missing.push_back(PublicationSql(connection, notes, notes.publication));
  // One that leaves out updates or deletes may have tables on which those would then fail.
  if (row[7] == "f") {
    const std::string other = notes.publication + "_all";
    state.missing.push_back(PublicationSql(connection, notes, other) +
                            "  -- and give publication => " + Literal(other) + " here, since " +
                            core::Quoted(notes.publication) + " leaves out some changes");
  }

  if (row[10]) state.retained_bytes = std::stoll(*row[10]);
  if (row[9] == "lost")
    state.problem = "the slot is lost, so the next run makes it again and compares all rows";
  if (row[9] == "unreserved")
    state.problem = "the slot keeps more than max_slot_wal_keep_size, and is about to be lost";
  if (!row[8])
    state.problem = "the slot is missing, so the next run makes it and compares all rows";
  state.is_not_set_up = !row[8];
  return state;
}

}  // namespace tablesync::source
