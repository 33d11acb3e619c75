#include "source/mysql/log.h"

#include "pg/session.h"
#include "source/decoder.h"
#include "source/mysql/log_settings.h"
#include "source/mysql/logged_table.h"
#include "source/mysql/login.h"
#include "source/mysql/rows.h"
#include "source/mysql/socket_watch.h"

namespace tablesync::source {
namespace {

using core::LogOffset;
using core::LogPosition;

constexpr uint32 kFirstPosition = 4;
constexpr long kPatienceMilliseconds = 1000L * SECS_PER_DAY;

LogOffset FileOf(LogOffset at) { return at >> core::kBinlogPositionBits; }

class MySqlLog : public ChangeLog {
 public:
  using ChangeLog::ChangeLog;

  LogState Inspect(RemoteConnection& connection) override {
    settings_ = ReadLogSettings(connection);
    LogState state{.missing = settings_.missing};
    const std::string account = connection.Ask("SELECT CURRENT_USER()").at(0)[0].value_or("@");
    const std::string grantee = " ON *.* TO " +
                                core::Literal(account.substr(0, account.rfind('@'))) + "@" +
                                core::Literal(account.substr(account.rfind('@') + 1)) + ";";
    const auto try_out = [&](const std::string& privilege, const std::function<void()>& use) {
      try {
        use();
      } catch (const core::Error& error) {
        if (error.IsCancel() || error.sqlstate.starts_with("08")) throw;
        if (error.sqlstate.starts_with("42") || error.sqlstate.starts_with("28"))
          state.missing.push_back("GRANT " + privilege + grantee);
      }
    };
    try_out(settings_.is_mariadb ? "BINLOG MONITOR" : "REPLICATION CLIENT",
            [&] { ReadStatus(connection); });
    try_out("REPLICATION SLAVE", [&] {
      StartDump(file_, kFirstPosition);
      const SocketWatch watch(LoginPatience({}));
      SocketWatch::Watch(session_->socket());
      InLocalEncoding([&] { session_->NextEvent(); });
    });
    Close();
    if (!IsLogged(notes().remote_schema))
      state.missing.push_back("a binlog_do_db and binlog_ignore_db that let it log database " +
                              core::Quoted(notes().remote_schema));
    return state;
  }

  // A session there can turn logging off for itself.
  [[nodiscard]] pg::Value DefaultRecheck() const override { return "1 day"; }

 private:
  // Returns the end of the log.
  LogOffset ReadStatus(RemoteConnection& connection) {
    const std::vector<pg::Values> rows = connection.Ask(settings_.status_sql);
    if (rows.empty()) throw LogUnusable("the source has no log_bin");
    file_ = *rows[0][0];
    logged_schemas_ = rows[0][2].value_or("");
    ignored_schemas_ = rows[0][3].value_or("");
    return core::BinlogOffset(file_, std::stoull(*rows[0][1]));
  }

  [[nodiscard]] bool IsLogged(const std::string& schema) const {
    const auto lists = [&](const std::string& list) {
      return ("," + list + ",").find("," + schema + ",") != std::string::npos;
    };
    return logged_schemas_.empty()
               ? !lists(ignored_schemas_) && !lists(core::Lower(ignored_schemas_))
               : lists(logged_schemas_);
  }

  // Whatever is known to be committed now will be in the snapshot. The end of the log would not do
  // for that, since a transaction is logged before it is visible.
  void BeforeSnapshot(const Connect& connect, bool /*may_set_up*/) override {
    watches_.clear();
    RemoteConnection& connection = connect();
    settings_ = ReadLogSettings(connection);
    if (!settings_.missing.empty())
      throw LogUnusable("the source needs " + settings_.missing.front());
    end_before_ = ReadStatus(connection);
    first_file_ = file_;
    if (!settings_.is_mariadb) {
      executed_ = core::GtidSet(*connection.Ask("SELECT @@global.gtid_executed").at(0)[0]);
      return;
    }
    core::Options status;
    for (const pg::Values& row : connection.Ask("SHOW STATUS LIKE 'binlog_snapshot_%'"))
      status[core::Lower(*row[0])] = *row[1];
    first_file_ = status["binlog_snapshot_file"];
    committed_ = core::BinlogOffset(first_file_, std::stoull(status["binlog_snapshot_position"]));
  }

  WatchedTable AddTable(RemoteConnection& connection, const core::QualifiedName& table,
                        const Columns& key, std::size_t number) override {
    LoggedTable logged =
        DescribeLogged(connection, table, key, settings_.is_mariadb,
                       [this](const std::string& schema) { return IsLogged(schema); });
    for (core::BinlogWatch& watch : logged.watches) {
      watch.table = number;
      watches_.push_back(std::move(watch));
    }
    return {.digest = logged.digest};
  }

  std::string AfterSnapshot(RemoteConnection& connection) override {
    end_ = ReadStatus(connection);
    std::erase_if(unseen_, [this](const Transaction& transaction) { return IsSeen(transaction); });
    // On a replica that logs nothing, whatever it applied up to the snapshot must show.
    const std::string server =
        settings_.is_mariadb ? ReadLogSettings(connection).server : settings_.server;
    if (server != settings_.server)
      throw LogUnusable("the source is a replica without log_slave_updates");
    if (parser_ && end_ < last_.at) throw LogUnusable("the source has reset its changes");
    return server + " " + file_.substr(0, file_.rfind('.'));
  }

  void StartDump(const std::string& file, uint32 position) {
    Close();
    reservation_.emplace();
    session_.emplace(ToUtf8(server().name), WaitForMySql);
    LogIn(*session_, server(), notes());
    // The heartbeat lets the source notice that we have gone.
    has_checksums_ =
        QueryMySql(*session_, "SELECT @master_binlog_checksum := @@global.binlog_checksum LIMIT 1")
            .at(0)[0] != "NONE";
    QueryMySql(*session_,
               "SET @source_binlog_checksum = @master_binlog_checksum, @mariadb_slave_capability = "
               "4, @master_heartbeat_period = 5000000000, net_write_timeout = 86400");
    // The source ends the stream of any other replica with the same id.
    constexpr uint32 kUnusualIds = uint32{1} << 31U;
    InLocalEncoding([&] {
      session_->StartDump(ToUtf8(file), position,
                          is_kept() ? pg_prng_uint32(&pg_global_prng_state) | kUnusualIds : 0);
    });
  }

  // After a reset the same file and position mean other events. So a position holds only if the
  // event before it is still the same.
  void Open(RemoteConnection& /*connection*/, const LogPositions& sorted) override {
    awaited_ = sorted;
    for (const LogPosition& position : sorted) {
      if (position.at > end_) break;
      try {
        OpenAt(position.at - std::stoull(position.anchor));
        const SocketWatch watch(kPatienceMilliseconds);
        while (last_.at == 0) ReceiveOne();
        if (Covers(position)) return;
      } catch (const core::Error& error) {
        if (error.sqlstate != core::sqlstate::kRemoteError &&
            error.sqlstate != core::sqlstate::kProtocolViolation)
          throw;
      }
    }
    // MySQL closes a file only when its transactions have committed. For MariaDB, see IsVisible.
    OpenAt(core::BinlogOffset(first_file_, kFirstPosition));
  }

  void OpenAt(LogOffset at) {
    constexpr std::size_t kFewestDigits = 6;
    StartDump(file_.substr(0, file_.rfind('.') + 1) + core::ZeroPadded(FileOf(at), kFewestDigits),
              static_cast<uint32>(at));
    parser_.emplace(watches_, keys(), has_checksums_);
    unseen_.clear();
    last_ = file_start_ = {};
    visible_.reset();
  }

  LogPosition ReadToEnd(const StoredPositions& /*stored*/) override {
    ReadUpTo(end_);
    const Event& reached = unseen_.empty() ? last_ : unseen_.front().previous;
    reached_ = reached.at;
    if (!settings_.is_mariadb || IsVisible(reached)) {
      visible_ = reached;
    } else if (reached.at <= end_before_ && FileOf(reached.checkpoint) == FileOf(file_start_.at) &&
               (!visible_ || visible_->at < file_start_.at)) {
      visible_ = file_start_;
    }
    if (!visible_) throw LogUnusable("the source has just begun a new log file");
    return PositionAfter(*visible_);
  }

  // The keys between a position that is held back and this place have been read once, and would
  // wake a continuous job again and again until the source's next commit.
  [[nodiscard]] LogOffset Reached() const override { return reached_; }

  void ReadUpTo(LogOffset end) {
    const SocketWatch watch(kPatienceMilliseconds);
    while (last_.at < end) ReceiveOne();
  }

  // Under a SocketWatch.
  void ReceiveOne() {
    SocketWatch::Watch(session_->socket());
    std::string_view bytes;
    try {
      bytes = InLocalEncoding([&] { return session_->NextEvent(); });
    } catch (const core::Error&) {
      pg::CheckForInterrupts();  // a cancel is why the watch may have closed the socket
      throw;
    }
    pg::CheckForInterrupts();
    const core::BinlogEvent event = parser_->Parse(bytes);
    if (event.end == 0) return;
    if (event.begins_transaction) {
      Transaction transaction{.previous = last_, .gtid = event.gtid};
      if (!IsSeen(transaction)) unseen_.push_back(std::move(transaction));
    }
    last_ = {.at = event.end,
             .size = bytes.size(),
             .digest = event.digest,
             .transactions_end = event.is_in_transaction ? event.end : last_.transactions_end,
             .checkpoint = std::max(last_.checkpoint, event.checkpoint)};
    if (FileOf(last_.transactions_end) < FileOf(last_.at)) file_start_ = last_;
    for (const LogPosition& position : awaited_) {
      if (position.at != last_.at || position != PositionAfter(last_)) continue;
      Cover(position);
      visible_ = last_;
    }
  }

  // The library may have events in its buffer, so the socket alone does not tell whether there are
  // more.
  bool Listen(const Connect& connect, long milliseconds) override {
    constexpr long kGatherMilliseconds = 10;
    const LogOffset end = ReadStatus(connect());
    if (end < last_.at) return true;
    if (end > last_.at) {
      ReadUpTo(end);
      pg::WaitForLatch(kGatherMilliseconds);
    } else if ((pg::WaitForSocket(session_->socket(), WL_SOCKET_READABLE, milliseconds) &
                WL_SOCKET_READABLE) != 0) {
      const SocketWatch watch(kPatienceMilliseconds);
      ReceiveOne();
    }
    return false;
  }

  void Close() override {
    parser_.reset();
    session_.reset();
    reservation_.reset();
  }

  struct Event {
    LogOffset at = 0;  // its end
    std::size_t size = 0;
    uint64 digest = 0;
    LogOffset transactions_end = 0, checkpoint = 0;  // the latest of each up to here
  };

  struct Transaction {
    Event previous;
    std::optional<core::Gtid> gtid;
  };

  [[nodiscard]] bool IsSeen(const Transaction& transaction) const {
    return transaction.gtid ? executed_.Contains(*transaction.gtid)
                            : transaction.previous.at < committed_;
  }

  // Whether the snapshot sees all transactions up to this event. MariaDB also moves its
  // binlog_snapshot_position when it begins a file or writes a checkpoint, even past a commit that
  // is still waiting. So that position counts only at the end of a transaction. Failing that, a
  // checkpoint vouches for the files before its own.
  [[nodiscard]] bool IsVisible(const Event& event) const {
    return (event.at == committed_ && event.transactions_end == committed_) ||
           (visible_ && event.transactions_end <= visible_->at);
  }

  [[nodiscard]] LogPosition PositionAfter(const Event& event) const {
    return {.log = identity(),
            .at = event.at,
            .anchor = std::to_string(event.size) + " " + std::to_string(event.digest)};
  }

  LogSettings settings_;
  std::string file_, first_file_, logged_schemas_, ignored_schemas_;
  std::vector<core::BinlogWatch> watches_;

  std::optional<SocketReservation> reservation_;
  std::optional<MySqlSession> session_;
  bool has_checksums_ = false;
  std::optional<core::BinlogParser> parser_;

  core::GtidSet executed_;           // MySQL: what was committed before the snapshot
  LogOffset committed_ = 0;          // MariaDB: likewise
  LogOffset end_before_ = 0;         // where the log ended before the snapshot
  LogOffset end_ = 0;                // where the log ended after the snapshot
  LogPositions awaited_;             // the jobs' positions, each covered once the stream passes it
  std::vector<Transaction> unseen_;  // in the order of the log
  Event last_;
  Event file_start_;              // the last one before the first transaction of its file
  std::optional<Event> visible_;  // the position: all transactions up to it are visible
  LogOffset reached_ = 0;         // where the source says that they are, which may be later
};

}  // namespace

std::unique_ptr<ChangeLog> OpenMySqlLog(const Server& server, const ServerNotes& notes,
                                        bool is_kept) {
  return std::make_unique<MySqlLog>(server, notes, is_kept);
}

}  // namespace tablesync::source
