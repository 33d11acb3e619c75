// The log is streamed, also for a single run. pg_logical_slot_peek_binary_changes takes less of the
// source's time, but spools its whole answer to the source's disk, with every value decompressed.
#include "source/postgres/log.h"

#include "pg/session.h"
#include "source/postgres/publication.h"
#include "source/postgres/slot.h"

namespace tablesync::source {
namespace {

using core::Literal;
using core::LogOffset;
using core::LogPosition;

// The slot stays at the last position of the slowest job, and each run decodes from there on. So a
// job that is further behind than this is left to compare, and costs the others nothing.
constexpr LogOffset kLongestLag = LogOffset{256} << 20U;
// A shorter backlog is always decoded, and so is one that is small beside its tables.
constexpr LogOffset kShortestSkipped = LogOffset{64} << 20U;
constexpr LogOffset kScannedPerSkipped = 4;  // bytes of tables for each byte of backlog
constexpr int kSettlingMilliseconds = 200;
constexpr long kPingMilliseconds = 10;
constexpr long kGatherMilliseconds = 10;
constexpr long kLongStream = 5000;
constexpr int kAdvanceMilliseconds = 10'000;

std::string LsnText(LogOffset at) { return pg::Type{PG_LSNOID}.ToText(UInt64GetDatum(at)); }

class PostgresLog : public ChangeLog {
 public:
  using ChangeLog::ChangeLog;

  LogState Inspect(RemoteConnection& connection) override {
    return InspectSlot(connection, notes());
  }

  [[nodiscard]] std::optional<core::XidSnapshot> Xids() const override { return snapshot_; }

  void TearDown() override {
    PostgresSession session(server());
    DropSlot(session, notes().slot);
  }

 private:
  void BeforeSnapshot(const Connect& /*connect*/, bool may_set_up) override {
    tables_.clear();
    may_set_up_ = may_set_up;
    before_snapshot_ = confirmed_;
    settled_ = 0;
    if (is_streaming_) return;
    if (!session_) LogIn();
    EnsureSlot(*session_, notes(), may_set_up);
    const auto places = session_->RunScript(ConfirmedSql(notes().slot));
    before_snapshot_ = OffsetIn(places);
    const LogOffset flushed = std::stoull(*places[0][1]);
    if (flushed >= before_snapshot_ + kShortestSkipped &&
        WaitOutTransactions(*session_, kSettlingMilliseconds))
      settled_ = flushed;
  }

  void LogIn() {
    session_.emplace(server(), /*for_replication=*/true);
    RequireVersion(*session_);
    streamed_server_ =
        *session_
             ->RunScript("SET search_path = pg_catalog;" + session_->SetupSql() +
                         "SET synchronous_commit = local; SELECT " + kServerIdentitySql)
             .at(0)[0];
  }

  // A session that can run a statement, which the stream's own cannot once it has begun.
  PostgresSession& Control() {
    if (!is_streaming_) return *session_;
    if (!control_)
      control_.emplace(server()).RunScript(
          "SET search_path = pg_catalog; SET synchronous_commit = local;" + session_->SetupSql());
    return *control_;
  }

  WatchedTable AddTable(RemoteConnection& connection, const core::QualifiedName& table,
                        const Columns& key, std::size_t /*number*/) override {
    Published published = DescribePublished(connection, notes().publication, table, key);
    tables_.push_back(std::move(published.table));
    return {.digest = published.digest, .parts = published.parts};
  }

  std::string AfterSnapshot(RemoteConnection& connection) override {
    const pg::Values row = connection
                               .Ask(std::string("SELECT ") + kServerIdentitySql + R"(,
        txid_current_snapshot(), pg_current_wal_insert_lsn() - '0/0', pg_current_wal_flush_lsn() - '0/0',
        current_setting('wal_block_size'), pg_size_bytes(current_setting('wal_segment_size')),
        )" + kHarmSql)
                               .at(0);
    if (row[6]) throw LogUnusable(*row[6]);
    const core::Names snapshot = core::Split(*row[1], ':');
    snapshot_ = core::XidSnapshot::Parse(snapshot[0], snapshot[1],
                                         core::Join(core::Split(snapshot[2], ','), " "));
    std::erase_if(unseen_, [this](const core::PgOutputParser::Commit& commit) {
      return snapshot_.Sees(commit.xid);
    });

    // After a record that fills its page, the place to insert is beyond the next page's header.
    end_ = std::stoull(*row[2]);
    const LogOffset header =
        end_ % std::stoull(*row[5]) < std::stoull(*row[4]) ? SizeOfXLogLongPHD : SizeOfXLogShortPHD;
    if (end_ % std::stoull(*row[4]) == header) end_ -= header;
    needs_flush_ = std::stoull(*row[3]) < end_;
    return *row[0] + " " + notes().slot;
  }

  // Only what is on disk is decoded, and with synchronous_commit off a visible commit may not be.
  // An idle source would take many seconds to get there. A commit of our own does it at once.
  void ForceFlush() {
    if (!std::exchange(needs_flush_, false)) return;
    PostgresSession& session = Control();
    const bool may_emit = !session
                               .RunScript(
                                   "SELECT FROM pg_proc WHERE proname = 'pg_logical_emit_message' "
                                   "AND has_function_privilege(oid, 'EXECUTE')")
                               .empty();
    session.RunScript(may_emit ? "SELECT pg_logical_emit_message(true, 'pg_tablesync', '')"
                               : "SELECT txid_current()");
  }

  void RequireSameServer() {
    if (!session_) LogIn();
    if (!identity().starts_with(streamed_server_ + " "))
      throw LogUnusable("two connections to the source reached different servers");
  }

  // The slot must still have the positions: a database that is made again has lost its slot, and
  // may have old rows under old ids.
  std::optional<LogPosition> Skip(RemoteConnection& connection,
                                  const StoredPositions& stored) override {
    if (settled_ == 0) return std::nullopt;
    RequireSameServer();
    confirmed_ = OffsetIn(connection.Ask(ConfirmedSql(notes().slot)));
    LogPositions covered = stored.own;
    std::erase_if(covered, [this](const LogPosition& position) {
      return position.log != identity() || position.at < confirmed_ || position.at > end_;
    });
    LogOffset earliest = settled_;
    for (const LogPosition& position : covered) earliest = std::min(earliest, position.at);
    const LogOffset backlog = settled_ - earliest;
    if (confirmed_ > settled_ || backlog < kShortestSkipped ||
        backlog * kScannedPerSkipped < BytesOfTables(connection))
      return std::nullopt;
    for (const LogPosition& position : covered) Cover(position);
    if (MoveConfirmed(stored, earliest)) {
      AdvanceOriginal();
      AdvanceOriginal();  // the source lets go of WAL only as it reads what is already confirmed
    }
    return LogPosition{.log = identity(), .at = settled_};
  }

  LogOffset BytesOfTables(RemoteConnection& connection) const {
    core::Names oids;
    for (const core::PublishedTable& table : tables_) {
      for (const uint32 oid : table.relations) oids.push_back(std::to_string(oid));
    }
    return OffsetIn(connection.Ask("SELECT coalesce(sum(pg_relation_size(part)), 0) FROM unnest(" +
                                   Literal("{" + core::Join(oids) + "}") + "::oid[]) part"));
  }

  void Open(RemoteConnection& connection, const LogPositions& sorted) override {
    RequireSameServer();
    ForceFlush();
    const LogOffset known = OffsetIn(connection.Ask(ConfirmedSql(notes().slot)));
    const auto first = std::find_if(sorted.begin(), sorted.end(), [&](const LogPosition& position) {
      return position.at >= known && position.at <= end_;
    });
    const LogOffset wanted = first == sorted.end() ? known : first->at;
    const std::string slot = Start(wanted);
    // Until we had the slot, someone else could move it, and the source would not have told us.
    confirmed_ = OffsetIn(connection.Ask(ConfirmedSql(slot)));
    sent_ = std::max(confirmed_, wanted);
    // Our snapshot sees all commits before the slot's earlier place, and before each job's
    // position. If the slot has moved beyond those, it may have passed a commit that we do not see.
    LogOffset visible = before_snapshot_;
    for (const LogPosition& position : sorted) {
      if (position.at < sent_ || position.at > end_) continue;
      Cover(position);
      visible = std::max(visible, position.at);
    }
    if (sent_ > end_ || confirmed_ > visible)
      throw LogUnusable("the slot has moved past the snapshot");
    start_ = sent_;
    unseen_.clear();
    parser_.emplace(tables_, keys());
  }

  static std::string ConfirmedSql(const std::string& slot) {
    return "SELECT confirmed_flush_lsn - '0/0', pg_current_wal_flush_lsn() - '0/0'"
           " FROM pg_replication_slots WHERE slot_name = " +
           Literal(slot);
  }

  static LogOffset OffsetIn(const std::vector<pg::Values>& rows) {
    if (rows.empty() || !rows[0][0]) throw LogUnusable("the slot is not made yet");
    return std::stoull(*rows[0][0]);
  }

  // A slot has one reader at a time. Any other reads a copy, which ends with its connection.
  std::string Start(LogOffset from) {
    const auto start = [&](const std::string& slot) {
      session_->StartStream("START_REPLICATION SLOT " + slot + " LOGICAL " + LsnText(from) +
                            " (proto_version '1', publication_names " +
                            Literal(core::Identifier(notes().publication)) + ")");
      is_streaming_ = true;
      is_on_copy_ = slot != notes().slot;
      return slot;
    };
    try {
      if (session_
              ->RunScript("SELECT FROM pg_replication_slots WHERE active AND slot_name = " +
                          Literal(notes().slot))
              .empty())
        return start(notes().slot);
    } catch (const core::Error& error) {
      if (error.sqlstate != core::sqlstate::kObjectInUse) throw;
      LogIn();
    }
    return start(*session_
                      ->RunScript("SELECT slot_name FROM pg_copy_logical_replication_slot(" +
                                  Literal(notes().slot) + ", " + Literal(notes().slot) +
                                  " || '_' || pg_backend_pid(), true)")
                      .at(0)[0]);
  }

  LogPosition ReadToEnd(const StoredPositions& stored) override {
    // Confirming first lets the source move its restart point while it decodes.
    Confirm(stored, start_);
    try {
      for (long silence = 0, messages = 0; sent_ < end_;) {
        // The source sends each change in a packet of its own. Taking them one by one keeps both
        // sides in the kernel, so in a long stream we let them gather.
        if (messages > kLongStream && session_->IsTrickling())
          pg::WaitForLatch(kGatherMilliseconds / 4);
        if (ReceiveOne()) {
          ++messages;
          continue;
        }
        if (silence > 1) ForceFlush();
        if (silence == 0 || GetCurrentTimestamp() > pinged_at_ + 1000 * kPingMilliseconds) {
          Report(/*wants_reply=*/true);
          ++silence;
        }
        session_->AwaitInput(kPingMilliseconds);
      }
    } catch (const core::Error& error) {
      DropIfStuck(error);
      throw;
    }
    start_ = unseen_.empty() ? end_ : std::min(end_, unseen_.front().at);
    Confirm(stored, start_);
    if (!is_kept()) session_->EndStream();
    return {.log = identity(), .at = start_};
  }

  // The source would fail at the same place for ever, as where the publication did not exist.
  void DropIfStuck(const core::Error& error) {
    if (!error.sqlstate.starts_with("42") && !error.sqlstate.starts_with("22") &&
        error.sqlstate != core::sqlstate::kWrongState)
      return;
    Close();
    if (may_set_up_) TearDown();
  }

  // False if no message has come.
  bool ReceiveOne() {
    pg::CheckForInterrupts();
    const std::span<char> message = session_->ReceiveFromStream();
    if (message.empty()) return false;
    core::ByteReader reader({message.data(), message.size()});
    if (reader.Byte() == 'k') {
      sent_ = std::max(sent_, reader.BigEndian(8));
      reader.Take(8);  // its time
      is_asked_ |= reader.Byte() != 0;
      return true;
    }
    reader.Take(24);  // two offsets and a time
    if (const auto commit = parser_->Parse(reader.rest())) {
      sent_ = std::max(sent_, commit->at);
      if (!snapshot_.Sees(commit->xid)) unseen_.push_back(*commit);
    }
    if (is_asked_) Report(/*wants_reply=*/false);
    return true;
  }

  void Report(bool wants_reply) {
    std::string message = "r";
    for (const LogOffset number : {LogOffset{0}, confirmed_, LogOffset{0},
                                   LogOffset{0}}) {  // written, flushed, applied, and a time
      const uint64 swapped = pg_hton64(number);
      message.append(reinterpret_cast<const char*>(&swapped), sizeof swapped);
    }
    session_->SendToStream(message + static_cast<char>(wants_reply));
    pinged_at_ = GetCurrentTimestamp();
    is_asked_ = false;
  }

  // Moving the slot cannot be rolled back, so it goes no further than what is committed here.
  // Everything before `reached` is visible. False if the slot must stay where it is.
  bool MoveConfirmed(const StoredPositions& stored, LogOffset reached) {
    if (!stored.others) return false;
    for (const LogPosition& position : stored.own) {
      if (Covers(position)) reached = std::min(reached, position.at);
    }
    const LogOffset earliest = std::max(confirmed_, reached - std::min(reached, kLongestLag));
    for (const LogPosition& position : *stored.others) {
      if (position.log == identity() && position.at >= earliest)
        reached = std::min(reached, position.at);
    }
    if (reached <= confirmed_) return false;
    confirmed_ = reached;
    return true;
  }

  void Confirm(const StoredPositions& stored, LogOffset reached) {
    if (!MoveConfirmed(stored, reached)) return;
    Report(/*wants_reply=*/false);
    if (is_on_copy_ && is_kept() &&
        TimestampDifferenceExceeds(advanced_at_, GetCurrentTimestamp(), kAdvanceMilliseconds))
      AdvanceOriginal();
  }

  void AdvanceOriginal() {
    advanced_at_ = GetCurrentTimestamp();
    const std::string reached = Literal(LsnText(confirmed_));
    try {
      Control().RunScript(
          "SELECT pg_replication_slot_advance(slot_name, " + reached +
          ") FROM pg_replication_slots WHERE NOT active AND confirmed_flush_lsn <= " + reached +
          " AND slot_name = " + Literal(notes().slot));
    } catch (const core::Error& error) {
      if (error.sqlstate != core::sqlstate::kObjectInUse) throw;
      control_.reset();  // whoever has just taken it will move it
    }
  }

  // A source that shuts down asks for a sign of life, and waits until we have gone. A run then
  // finds its other connection closed.
  bool Listen(const Connect& /*connect*/, long milliseconds) override {
    constexpr int kMostAtOnce = 10'000;
    int count = 0;
    while (count < kMostAtOnce && !is_asked_ && ReceiveOne()) ++count;
    if (is_asked_) {
      Report(/*wants_reply=*/false);
      return true;
    }
    if (count == 0) session_->AwaitInput(milliseconds);
    if (count > 0 && count < kMostAtOnce) pg::WaitForLatch(kGatherMilliseconds);
    return false;
  }

  void Close() override {
    is_streaming_ = false;
    session_.reset();
    control_.reset();
  }

  std::optional<PostgresSession> session_, control_;
  std::string streamed_server_;
  bool is_streaming_ = false;
  bool is_on_copy_ = false;
  std::vector<core::PublishedTable> tables_;
  std::optional<core::PgOutputParser> parser_;

  core::XidSnapshot snapshot_;
  LogOffset end_ = 0;  // no commit that the snapshot sees is later
  bool needs_flush_ = false;
  std::vector<core::PgOutputParser::Commit> unseen_;  // in the order of the log
  LogOffset start_ = 0;                               // of this reading
  LogOffset sent_ = 0;                                // all commits before it have come
  LogOffset confirmed_ = 0;
  LogOffset before_snapshot_ = 0;  // the slot's place just before the snapshot
  LogOffset settled_ = 0;  // the snapshot sees all commits before it; 0 if that was not made sure
  bool may_set_up_ = false;
  bool is_asked_ = false;  // the source wants a reply
  TimestampTz pinged_at_ = 0, advanced_at_ = 0;
};

}  // namespace

std::unique_ptr<ChangeLog> OpenPostgresLog(const Server& server, const ServerNotes& notes,
                                           bool is_kept) {
  return std::make_unique<PostgresLog>(server, notes, is_kept);
}

}  // namespace tablesync::source
