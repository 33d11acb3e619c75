// A source's log, as a list of the keys that changed. The rows themselves are read in the run's
// snapshot, like any others. So types, filters and large values need no second path, and a key too
// many does no harm.
//
// Two rules make it exact: list the keys of each transaction that the snapshot sees, and never move
// past one that it does not. A commit is logged before it is visible, so the second rule matters:
//
//   log       100 A commits   110 B commits   120 C commits   130 the end, read after the snapshot
//   snapshot  sees A and C. B is still waiting for a standby.
//
// The run reads the keys of A, B and C, and its position is 110. The next run reads those of B and
// C again, and then finds B's rows.
//
// Decoding a long backlog takes longer than finding its rows by their transaction ids. A PostgreSQL
// log is then skipped: it lists no keys, and only gives the next position.
//
// An attempt calls Prepare before any snapshot is taken, Watch for each job, and then Read once.
#pragma once

#include "core/changed_keys.h"
#include "source/connection.h"
#include "source/drivers.h"
#include "source/foreign_server.h"

namespace tablesync::source {

// Says why a log cannot serve a run, or one of its tables.
struct LogUnusable : core::Error {
  explicit LogUnusable(std::string why, std::string next_step = {})
      : Error(core::sqlstate::kWrongState, std::move(why), std::move(next_step)) {}
};

struct WatchedTable {
  std::string obstacle;  // the rest is unset if there is one
  std::string remedy;
  std::size_t number = 0;
  std::string digest;     // changes when rows may have changed without a word in the log
  std::string parts;      // likewise for its files and partitions, as core::AddedParts reads them
  bool has_xids = false;  // transaction ids would show the job's changes too
};

using LogPositions = std::vector<core::LogPosition>;

struct StoredPositions {
  LogPositions own;  // of the run's jobs
  // Those of the source's other jobs, so that it may let go of what is before them all. Unset if
  // that is not safe, as when one of them is not committed.
  std::optional<LogPositions> others;
  bool may_skip = false;  // each of the run's jobs can do without the keys
};

// For sync_add_source and sync_sources.
struct LogState {
  core::Names missing;         // each a setting or a statement for the source
  std::string problem;         // of a log that has all it needs
  bool is_not_set_up = false;  // `problem` is a missing slot, as is usual before the first run
  std::optional<int64> retained_bytes;
};

class ChangeLog : pg::NonCopyable {
 public:
  using Connect = std::function<RemoteConnection&()>;

  // One that `is_kept` stays connected from one attempt to the next.
  ChangeLog(Server server, ServerNotes notes, bool is_kept)
      : server_(std::move(server)), notes_(std::move(notes)), is_kept_(is_kept) {}
  virtual ~ChangeLog() = default;

  // `may_set_up`: it may make a slot on the source.
  void Prepare(const Connect& connect, bool may_set_up);
  WatchedTable Watch(RemoteConnection& connection, const core::QualifiedName& table,
                     const Columns& key);
  void Read(RemoteConnection& connection, const StoredPositions& stored);

  // Why it could not be read. Empty if it was.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }
  // The position to save for a job that has all changes up to the snapshot.
  [[nodiscard]] const core::LogPosition& next() const { return next_; }
  // What the snapshot sees, on a source whose rows have transaction ids.
  [[nodiscard]] virtual std::optional<core::XidSnapshot> Xids() const { return std::nullopt; }
  [[nodiscard]] bool is_skipped() const { return is_skipped_; }
  // Whether it was read, or skipped, from this position on.
  [[nodiscard]] bool Covers(const core::LogPosition& position) const;
  // Why KeysSince would not give all keys, unless the log is skipped. Empty if it would.
  [[nodiscard]] std::string Doubt(std::size_t table, const core::LogPosition& since) const;
  std::vector<std::string_view> KeysSince(std::size_t table, const core::LogPosition& since) {
    return keys_->Since(table, since.at);
  }

  // Waits between the attempts of a log that is kept. Returns true once an attempt is worth making,
  // and false if `milliseconds` pass first.
  bool AwaitChange(const Connect& connect, long milliseconds);

  virtual LogState Inspect(RemoteConnection& connection) = 0;
  // Removes what Prepare has set up.
  virtual void TearDown() {}
  // How long a job may go without a full comparison, unless it has recheck_every.
  [[nodiscard]] virtual pg::Value DefaultRecheck() const { return std::nullopt; }

 protected:
  // These may throw LogUnusable.
  virtual void BeforeSnapshot(const Connect& connect, bool may_set_up) = 0;
  // Notes the table under this number for the next Open, and returns its digest and parts.
  virtual WatchedTable AddTable(RemoteConnection& connection, const core::QualifiedName& table,
                                const Columns& key, std::size_t number) = 0;
  // A key from here on is a reason for another attempt.
  [[nodiscard]] virtual core::LogOffset Reached() const { return next_.at; }
  // Learns what the snapshot sees and where the log ends. Returns LogPosition::log.
  virtual std::string AfterSnapshot(RemoteConnection& connection) = 0;

  // Returns the next position if the log is better not read, and then calls Cover as Open does.
  virtual std::optional<core::LogPosition> Skip(RemoteConnection& /*connection*/,
                                                const StoredPositions& /*stored*/) {
    return std::nullopt;
  }
  // Starts at the first of these positions that it can, or else wherever is safe for a first run.
  // Open or ReadToEnd calls Cover for each of the positions from which the log is complete.
  virtual void Open(RemoteConnection& connection, const LogPositions& sorted) = 0;
  virtual core::LogPosition ReadToEnd(const StoredPositions& stored) = 0;
  // Parses what has come, or else waits for more. True if the source asks for a sign of life.
  virtual bool Listen(const Connect& connect, long milliseconds) = 0;
  virtual void Close() = 0;

  void Cover(const core::LogPosition& position) { covered_.push_back(position); }
  [[nodiscard]] const Server& server() const { return server_; }
  [[nodiscard]] const ServerNotes& notes() const { return notes_; }
  [[nodiscard]] bool is_kept() const { return is_kept_; }
  [[nodiscard]] const std::string& identity() const { return identity_; }
  core::ChangedKeys& keys() { return *keys_; }

 private:
  void Attempt(const std::function<void()>& body);
  void StartOver();
  void OpenAt(RemoteConnection& connection, LogPositions positions);

  Server server_;
  ServerNotes notes_;
  bool is_kept_;
  bool is_skipped_ = false;
  std::string obstacle_, identity_;
  core::Names watched_;                  // a line for each table of this attempt
  std::optional<core::Names> streamed_;  // those that the stream was opened for, while it is open
  std::optional<core::ChangedKeys> keys_;
  LogPositions covered_;
  core::LogPosition next_;
};

}  // namespace tablesync::source
