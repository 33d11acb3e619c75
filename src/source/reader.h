// A job's source: what columns and keys it has, and requests for its rows.
#pragma once

#include "core/job_spec.h"
#include "core/keyset.h"
#include "core/user_sql.h"
#include "source/relation_facts.h"
#include "source/sources.h"

namespace tablesync::source {

// Positions are those of Reader::columns().
struct Request {
  Positions columns;
  std::size_t key_width = 0;  // leading columns that name a row in an error
  std::string condition;
  Positions order;
  core::Side direction = core::Side::kAbove;
  std::optional<int64> limit;
  int64 offset = 0;
  bool by_index = false;  // see Fetch
  // PostgreSQL: by the stream's end, how many rows there are without the condition.
  int64* table_rows = nullptr;
  pg::Value increment;  // a literal for {INCREMENTVALUE}, in place of the usual one
  SetAside set_aside;   // see Fetch
};

// The server of the table that a job reads directly. It does not connect.
std::optional<Server> DirectServerOf(const core::JobSpec& spec);

// Opening takes three steps. MySQL must lock the sources of all of a run's jobs before it describes
// any, and a filter must follow a renamed column before it is tried. The caller has switched to the
// job's owner and its job::FixedSettings.
//
// Finding the shape is in reader_shape.cpp, and ReadHorizon and Watch are in reader_changes.cpp.
class Reader : pg::NonCopyable {
 public:
  // Connects and locks. `options` are the job's.
  Reader(const core::Options& options, Sources& sources, pg::Value instance);

  // Finds the shape. If `is_managed` says so of the job's foreign table, its columns are brought up
  // to date.
  void Describe(const std::function<bool(const core::QualifiedName&)>& is_managed);

  // Comes before any rows are read. `options` are the job's, with the names that are now right.
  void Prepare(const core::Options& options);

  // By the names of the shape's columns. A query has neither.
  Comments ReadComments();
  Indexes ReadIndexes();

  [[nodiscard]] core::Dialect dialect() const { return connection_->dialect(); }
  [[nodiscard]] core::Quoting quoting() const { return connection_->quoting(); }

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const Columns& columns() const { return shape_.columns; }

  // Whether reading involves a foreign table of this wrapper.
  [[nodiscard]] bool ReadsThrough(const std::string& wrapper) const;
  // A digest of the addresses and names of the remote tables. A watermark is valid only while these
  // stay.
  [[nodiscard]] std::string Origin() const;
  [[nodiscard]] bool IsDirect() const { return connection_ == remote_; }
  // As DirectServerOf, or null.
  [[nodiscard]] const Server* DirectServer() const {
    return table_ && IsDirect() ? &*server_ : nullptr;
  }
  [[nodiscard]] std::string Transport() const { return connection_->Transport(); }
  Clock Now() { return connection_->Now(); }

  // What {INCREMENTVALUE} stands for from now on: a value of column `cursor`.
  void SetIncrement(std::size_t cursor, const std::string& value);
  [[nodiscard]] std::string IncrementLiteral(std::size_t cursor, const std::string& value) const;

  // Conditions for a Request. IsNull is empty if the column cannot be NULL.
  [[nodiscard]] std::string Beyond(const Positions& columns, const core::Names& values,
                                   core::Side side, bool inclusive) const;
  [[nodiscard]] std::string IsNull(std::size_t column) const;
  [[nodiscard]] std::string IsSettled(std::size_t column) const;  // see Connection
  // Each of `rows` has a value for each column. CanFindBy must hold for those.
  [[nodiscard]] std::string Among(const Positions& columns,
                                  const std::vector<core::Names>& rows) const;
  // Whether a value, as it arrives here, is sure to find its row again.
  [[nodiscard]] bool CanFindBy(std::size_t column) const;

  pg::Stream Read(const Request& request, ReadStats& stats);

  // The one row that `request` limits itself to, as text; all NULL if a value had to be changed.
  std::optional<pg::Values> ReadOne(Request request);

  // With `distinct` columns, rows that agree in them count once.
  int64 Count(const std::string& condition, const Positions& distinct);

  // Rows of (value, count) for a bigint expression.
  pg::Stream CountBy(const std::string& expression, ReadStats& stats);

  Horizon ReadHorizon(const Positions& columns);
  // For a direct read of a table: asks `log` to note the changes of the key. `columns` are those
  // that are read.
  WatchedTable Watch(ChangeLog& log, const Positions& key, const Positions& columns);

 private:
  [[nodiscard]] core::QualifiedName RemoteName() const;  // of a foreign table
  void OpenRelation(const core::JobSpec& spec);
  void LockWrappedTables();
  void Use(Connection& connection, const core::JobSpec& spec);
  void DescribeForeignTable(bool is_managed);
  Shape DescribeRemoteTable();
  void DescribeLocally(const std::string& from);
  [[nodiscard]] AskAbout AskWarehouse() const;
  [[nodiscard]] std::string NameFor(const std::string& remote_name) const;
  // The connection, set to find this source's names.
  Connection& Connected();
  void DistrustLengths();
  [[nodiscard]] bool Uses(core::Placeholder placeholder) const;
  // Names one of the columns whose value can change without a write. Empty if there is none.
  [[nodiscard]] std::string UnsteadyColumn(const Positions& columns) const;
  [[nodiscard]] bool FilterDependsOnlyOnRow() const;
  [[nodiscard]] bool HasUserSql() const { return query_ || filter_; }
  [[nodiscard]] std::string UserSqlText() const;
  void RequireSelect(const Positions& columns) const;
  [[nodiscard]] std::string From(const std::string& condition,
                                 const pg::Value& increment = {}) const;

  Sources& sources_;
  Connection* connection_ = nullptr;    // what the rows are read over
  RemoteConnection* remote_ = nullptr;  // what describes them, also for transport => 'fdw'
  std::optional<Server> server_;        // that of `remote_`
  std::optional<pg::Table> table_;      // the relation that the job names
  Shape shape_;
  std::set<pg::ForeignRead> foreign_reads_;  // of a read through the warehouse
  std::string table_sql_;
  bool reads_only_table_ = false;  // see ReadOf::only_table
  std::optional<core::UserSql> query_, filter_;
  std::optional<std::string> instance_;
  std::string increment_;
  core::Side forward_;  // with the next, the comparison that the query makes with it
  bool includes_watermark_;
  std::optional<std::string> invalid_char_;
  Privacy privacy_ = Privacy::kNone;
};

}  // namespace tablesync::source
