// A database that answers SELECTs. This is all that differs between the ways of reading.
#pragma once

#include "core/keyset.h"
#include "core/reject.h"
#include "core/user_sql.h"
#include "core/xid_snapshot.h"
#include "pg/spi.h"
#include "source/shape.h"

namespace tablesync::source {

// What reading cost, and what it had to change.
struct ReadStats {
  // For rows that will be read again. Their bytes still count, since they were sent.
  void DiscardRowsSince(const ReadStats& earlier) {
    const int64 bytes = bytes_read;
    *this = earlier;
    bytes_read = bytes;
  }

  int64 rows_read = 0;
  int64 bytes_read = 0;
  int64 values_changed = 0;
  std::string oversized, oversized_hint;  // of the row that is most likely too big to be stored
  int64 zero_dates = 0;                   // MySQL's zero and partial dates, which became NULL
  int64 cut_times = 0;                    // times that lost SQL Server's seventh digit
  core::Rejects rejects;
};

// The parts of a SELECT, which each connection puts together in its own SQL.
struct Select {
  Columns columns;
  std::string from;  // a FROM clause, with its WHERE
  Columns order;
  core::Side direction = core::Side::kAbove;
  std::optional<int64> limit;
  int64 offset = 0;
};

// How a job keeps some of its source's values out of the warehouse, and so out of messages.
enum class Privacy { kNone, kLeavesColumnsOut, kTransforms };

struct BadRow {
  const pg::Row& row;
  const core::Error& error;  // the first one
  // The columns that could not be decoded, and so are NULL in `row`, with their readable text.
  std::map<std::size_t, std::string> unreadable;
};
using SetAside = std::function<void(const BadRow&)>;

// A statement whose rows are wanted, and how to decode them.
struct Fetch {
  std::string sql;
  Columns columns;
  std::size_t key_width = 0;  // leading columns that name a row in an error
  std::optional<std::string> invalid_char;
  bool by_index = false;  // it is one of many lists of keys, so a scan for each would be dear
  bool reads_only_table = false;  // see ReadOf::only_table
  int64* table_rows = nullptr;    // PostgreSQL: by the stream's end, the result of `count_sql`
  std::string count_sql;
  Privacy privacy = Privacy::kNone;
  ReadStats* stats = nullptr;
  SetAside set_aside;  // if set, it gets the rows that cannot be decoded, and the stream goes on
};

struct Clock {
  // From two timestamps without a zone, of which the first is in UTC.
  static Clock Parse(const std::string& utc, const std::string& local);
  [[nodiscard]] Clock After(int64 microseconds) const {
    return {.instant = instant + microseconds, .wall_time = wall_time + microseconds};
  }

  TimestampTz instant;
  Timestamp wall_time;  // in the source's own time zone
};

class Connection : pg::NonCopyable {
 public:
  virtual ~Connection() = default;

  [[nodiscard]] virtual core::Dialect dialect() const = 0;
  [[nodiscard]] virtual core::Quoting quoting() const { return {}; }
  // How the rows travel, in the words of sync_runs.strategy.
  [[nodiscard]] virtual std::string Transport() const = 0;

  [[nodiscard]] virtual std::string Sql(const Select& select) const;
  [[nodiscard]] virtual std::string CountSql() const { return "count(*)"; }

  // A column as SQL: in the select list, in comparisons, where letter case must count, and tested
  // for having no value.
  [[nodiscard]] virtual std::string Fetched(const Column& column) const { return Named(column); }
  [[nodiscard]] virtual std::string Compared(const Column& column) const { return Named(column); }
  [[nodiscard]] virtual std::string Exact(const Column& column) const { return Named(column); }
  [[nodiscard]] virtual std::string IsNull(const Column& column) const {
    return column.not_null ? "" : Named(column) + " IS NULL";
  }

  // For a cursor whose late commits the source can rule out: the rows behind which none can come.
  [[nodiscard]] virtual std::string IsSettled(const Column& /*column*/) const { return ""; }

  // `text` is a value of the column's type, as the warehouse prints it.
  [[nodiscard]] virtual std::string Literal(const Column& /*column*/,
                                            const std::string& text) const {
    return core::Literal(text);
  }

  // For comparisons with Compared(column).
  [[nodiscard]] virtual core::Span Literals(const Column& column, const std::string& text) const {
    return core::Span::Of(Literal(column, text));
  }

  [[nodiscard]] std::string TextLiteral(const std::string& text) const {
    return Literal(Column(), text);
  }

  // A snapshot covers rows, but not names and columns: a table that is truncated, or swapped for
  // another, after the snapshot shows rows that it never had. Each kind of source rules that out
  // with one of these two.
  //
  // LockBeforeSnapshot is called for all of a run's sources before any is described or read.
  // `from` is a FROM clause, with its WHERE.
  virtual void LockBeforeSnapshot(const std::string& /*from*/) {}
  // CheckSnapshot is called once they are described, and again once they are read. It raises a
  // serialization failure, which is worth a new try.
  virtual void CheckSnapshot() {}

  // One stream at a time, and each is read to its end.
  virtual pg::Stream Stream(Fetch fetch) = 0;

  // No earlier than the snapshot that the streams see.
  virtual Clock Now() = 0;

 protected:
  [[nodiscard]] std::string Named(const Column& column) const {
    return core::Identifier(column.remote_name, dialect());
  }
};

// Where a PostgreSQL source stands at its snapshot. read/by_xid.h says how this is used.
struct Horizon {
  std::string obstacle;  // why ids do not tell this source's changes; the rest is then unset
  core::XidSnapshot snapshot;
  std::string server, columns;  // digests, which change once ids no longer tell all changes
  std::string tables;           // the same for each part, as core::AddedParts takes it
  bool hashes_like_warehouse = false;
  bool may_read_ids = true;  // false with privileges only on columns
};

// Thrown by a driver that finds a server older than it can read.
struct ServerTooOld : core::Error {
  using Error::Error;
};

// Thrown where the relation that a job names does not exist.
struct TableGone : core::Error {
  using Error::Error;
};

// A remote table that a wrapper reads for us.
struct WrappedTable {
  core::QualifiedName remote_name;
  std::vector<pg::Attribute> attributes;  // as the foreign table declares them
};

// What a job reads.
struct ReadOf {
  std::string from;      // a FROM clause, with its WHERE
  std::string user_sql;  // the job's query or filter
  // Set if it reads nothing but this table and its partitions, so that locks on those are enough.
  std::optional<core::QualifiedName> only_table;
};

// A read-only session on another server, within one snapshot.
class RemoteConnection : public Connection {
 public:
  // A new connection needs no Begin. One that is kept ends its snapshot, and later begins another.
  virtual void Begin() = 0;
  virtual void End() = 0;
  // See Shape::rows_may_move.
  [[nodiscard]] virtual bool MayMissRows() const { return false; }
  // For a stream that was destroyed before its end. The next statement first skips the rest.
  virtual void AbandonStream() {}
  // Whether a comparison of this column with this value is sure to hold there for each row for
  // which it holds here. The value has the column's type, and is not an extreme one.
  [[nodiscard]] virtual bool ComparesAlike(const Column& /*column*/,
                                           const std::string& /*text*/) const {
    return true;
  }
  // For a driver's own statements, with small results.
  virtual std::vector<pg::Values> Ask(const std::string& sql) = 0;

  // Says that this table will be asked about. See source/expected_tables.h.
  virtual void Expect(const core::QualifiedName& /*table*/) {}
  // The same, for one that will be read over this connection.
  virtual void ExpectToRead(const core::QualifiedName& table, bool /*has_filter*/) {
    Expect(table);
  }

  virtual Horizon ReadHorizon(const core::QualifiedName& /*table*/) {
    return {.obstacle = "the source is not PostgreSQL"};
  }
  virtual std::vector<TableEntry> ListTables(const std::string& schema) = 0;
  // Those in which the login sees a table, without the server's own.
  virtual core::Names ListSchemas() = 0;
  virtual std::optional<Shape> Describe(const core::QualifiedName& table) = 0;
  virtual Comments CommentsOf(const core::QualifiedName& table) = 0;
  virtual Indexes IndexesOf(const core::QualifiedName& table) = 0;

  // Where unqualified names are found from now on. Several sources can share a connection.
  virtual void UseSchema(const std::string& schema) = 0;

  virtual Columns DescribeQuery(const std::string& sql) = 0;

  // Comes before any of those rows are read over this connection. Fails if some would be hidden, or
  // differ from those that the foreign table shows.
  virtual void PrepareToRead(const ReadOf& read) = 0;

  // From now on a statement that waits longer for a lock fails, with Error::is_source_busy.
  virtual void LimitLockWaits(int milliseconds) = 0;

  // See Sources::WatchWrapper. It is called only if the driver says that it can.
  virtual void WatchWrapper(const std::vector<WrappedTable>& /*tables*/) {}

  // Whether the source measures a text's length as the warehouse does.
  [[nodiscard]] virtual bool CountsAsWarehouse() const {
    return GetDatabaseEncoding() != PG_SQL_ASCII;
  }
};

// Connection::Stream, for a job whose errors must keep to `privacy`.
pg::Stream StreamWith(Privacy privacy, Connection& connection, Fetch fetch);

// Replaces what an error says of a value, which may quote it.
void HideValue(core::Error& error, const std::string& message);

// For an error from decoding or converting one value: whether that value is at fault.
bool IsAboutValue(const core::Error& error);

// Adds the column and the row's key to an error about one value, and blames the row. Other errors
// pass unchanged.
void NameValue(core::Error& error, const Columns& columns, std::size_t column,
               std::size_t key_width, const pg::Row& row);

}  // namespace tablesync::source
