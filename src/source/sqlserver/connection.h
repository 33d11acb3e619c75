// Reads a SQL Server source over our own connection.
//
// Where the database allows it, all reads are in one SNAPSHOT transaction. That covers rows but
// not DDL, so it begins only after the tables are described, and each must still be the same object
// once it is read. Elsewhere each statement is READ COMMITTED, and shapes have `rows_may_move`.
#pragma once

#include "source/foreign_server.h"
#include "source/sqlserver/rows.h"

namespace tablesync::source {

class SqlServerConnection : public RemoteConnection {
 public:
  explicit SqlServerConnection(const Server& server);

  [[nodiscard]] core::Dialect dialect() const override { return core::Dialect::kSqlServer; }
  [[nodiscard]] std::string Transport() const override {
    return has_snapshots_ ? "by a SQL Server stream" : "by a SQL Server stream without a snapshot";
  }
  [[nodiscard]] std::string Sql(const Select& select) const override;
  [[nodiscard]] std::string CountSql() const override { return "COUNT_BIG(*)"; }
  [[nodiscard]] std::string Fetched(const Column& column) const override;
  [[nodiscard]] std::string Compared(const Column& column) const override;
  [[nodiscard]] std::string Exact(const Column& column) const override;
  [[nodiscard]] std::string Literal(const Column& column, const std::string& text) const override;
  [[nodiscard]] core::Span Literals(const Column& column, const std::string& text) const override;
  [[nodiscard]] std::string IsSettled(const Column& column) const override;
  [[nodiscard]] bool MayMissRows() const override { return !has_snapshots_; }
  void LockBeforeSnapshot(const std::string& from) override;
  void CheckSnapshot() override;
  pg::Stream Stream(Fetch fetch) override;
  Clock Now() override;

  void Begin() override;
  void End() override;
  void AbandonStream() override { session_.Abandon(); }
  std::vector<pg::Values> Ask(const std::string& sql) override {
    return QuerySqlServer(session_, sql);
  }
  void UseSchema(const std::string& schema) override { schema_ = schema; }
  void PrepareToRead(const ReadOf& read) override;
  void LimitLockWaits(int milliseconds) override;

  // These are in catalog.cpp.
  std::vector<TableEntry> ListTables(const std::string& schema) override;
  core::Names ListSchemas() override;
  std::optional<Shape> Describe(const core::QualifiedName& table) override;
  Comments CommentsOf(const core::QualifiedName& table) override;
  Indexes IndexesOf(const core::QualifiedName& table) override;
  Columns DescribeQuery(const std::string& sql) override;

 private:
  [[nodiscard]] std::string ObjectId(const core::QualifiedName& table) const;
  void NoteRowVersions(const Columns& columns);
  Columns ColumnsOf(const core::QualifiedName& table);

  std::string name_, schema_, default_schema_;
  SocketReservation reservation_;
  SqlServerSession session_;
  bool casts_to_utf16_ = false;
  bool has_snapshots_ = false;
  bool is_in_transaction_ = false;
  bool has_read_ = false;
  Clock clock_{};             // the source's, at Begin
  TimestampTz begun_at_ = 0;  // by our own
  std::string oldest_active_version_;
  // For each table that was described, its object_id, schema, name and time of the last ALTER.
  std::map<std::string, pg::Values> described_;
};

inline constexpr const char* kObjectVersionSql =
    "SELECT object_id, SCHEMA_NAME(schema_id), name, modify_date";

}  // namespace tablesync::source
