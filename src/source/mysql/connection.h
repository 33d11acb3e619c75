// Reads a MySQL or MariaDB source over our own connection.
#pragma once

#include "source/foreign_server.h"
#include "source/mysql/catalog.h"

namespace tablesync::source {

class MySqlConnection : public RemoteConnection {
 public:
  MySqlConnection(const Server& server, const ServerNotes& notes);

  [[nodiscard]] core::Dialect dialect() const override { return core::Dialect::kMySql; }
  [[nodiscard]] core::Quoting quoting() const override { return quoting_; }
  [[nodiscard]] std::string Transport() const override { return "by a MySQL stream"; }
  [[nodiscard]] std::string Fetched(const Column& column) const override;
  [[nodiscard]] std::string Compared(const Column& column) const override;
  [[nodiscard]] std::string Exact(const Column& column) const override;
  [[nodiscard]] std::string IsNull(const Column& column) const override;
  [[nodiscard]] std::string Literal(const Column& column, const std::string& text) const override;
  Columns DescribeQuery(const std::string& sql) override;
  pg::Stream Stream(Fetch fetch) override;
  Clock Now() override;
  void LockBeforeSnapshot(const std::string& from) override;
  void PrepareToRead(const ReadOf& read) override;

  void Expect(const core::QualifiedName& table) override { tables_.Expect(table); }
  MySqlTable Find(const core::QualifiedName& table);
  std::vector<TableEntry> ListTables(const std::string& schema) override;
  std::optional<Shape> Describe(const core::QualifiedName& table) override;
  core::Names ListSchemas() override;
  Comments CommentsOf(const core::QualifiedName& table) override;
  Indexes IndexesOf(const core::QualifiedName& table) override;
  void AbandonStream() override { session_.Abandon(); }
  [[nodiscard]] bool ComparesAlike(const Column& column, const std::string& text) const override;
  void Begin() override;
  void End() override;
  std::vector<pg::Values> Ask(const std::string& sql) override { return QueryMySql(session_, sql); }
  void LimitLockWaits(int milliseconds) override;
  void UseSchema(const std::string& schema) override;

 private:
  std::string name_, schema_;
  pg::Value foreign_option_;
  SocketReservation reservation_;
  MySqlSession session_;
  core::Quoting quoting_;
  Clock clock_{};                                    // the source's, when we connected
  TimestampTz connected_at_ = 0, locked_at_ = 0;     // by our own
  std::optional<core::QualifiedName> innodb_table_;  // the last one described
  Answers<MySqlTable> tables_;
  bool has_snapshot_ = false;
};

}  // namespace tablesync::source
