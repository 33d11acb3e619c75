// Reads a PostgreSQL source over our own connection.
#pragma once

#include "source/postgres/table_locks.h"
#include "source/relation_facts.h"
#include "source/snapshot_check.h"

namespace tablesync::source {

class PostgresConnection : public RemoteConnection {
 public:
  PostgresConnection(const Server& server, const ServerNotes& notes);

  [[nodiscard]] core::Dialect dialect() const override { return core::Dialect::kPostgres; }
  [[nodiscard]] std::string Transport() const override { return "by binary COPY"; }
  [[nodiscard]] std::string Fetched(const Column& column) const override;
  [[nodiscard]] std::string Compared(const Column& column) const override;
  [[nodiscard]] bool CountsAsWarehouse() const override;
  Columns DescribeQuery(const std::string& sql) override;
  pg::Stream Stream(Fetch fetch) override;
  Clock Now() override { return clock_; }

  void Expect(const core::QualifiedName& table) override { tables_.Expect(table); }
  void ExpectToRead(const core::QualifiedName& table, bool has_filter) override;
  Horizon ReadHorizon(const core::QualifiedName& table) override;
  std::vector<TableEntry> ListTables(const std::string& schema) override;
  std::optional<Shape> Describe(const core::QualifiedName& table) override;
  core::Names ListSchemas() override;
  Comments CommentsOf(const core::QualifiedName& table) override;
  Indexes IndexesOf(const core::QualifiedName& table) override;
  void Begin() override;
  void End() override;
  std::vector<pg::Values> Ask(const std::string& sql) override { return session_.Query(sql); }
  void LimitLockWaits(int milliseconds) override;
  void UseSchema(const std::string& schema) override;
  void PrepareToRead(const ReadOf& read) override;
  void CheckSnapshot() override;
  void WatchWrapper(const std::vector<WrappedTable>& tables) override;

 private:
  std::string BeginTransaction();
  void RefuseOtherMoneyFormat();
  [[nodiscard]] std::string SearchPathSql() const;
  std::optional<PostgresTable> Find(const core::QualifiedName& table);
  // False if a read must take the locks itself.
  bool AddLocks(const core::QualifiedName& table, bool has_filter);
  using Rows = std::vector<pg::Values>;
  AskAbout Asking(Answers<Rows>& answers, const core::QualifiedName& table);

  std::string name_;
  std::string schema_, login_path_;
  PostgresSession session_;
  Clock clock_{};
  SnapshotCheck check_;
  Answers<std::optional<PostgresTable>> tables_;
  Answers<Horizon> horizons_;
  Answers<Rows> comments_, indexes_;
  std::vector<std::pair<core::QualifiedName, bool>> unlocked_;  // as ExpectToRead got them
  std::optional<TableLocks> locks_;
  bool has_read_ = false;
};

}  // namespace tablesync::source
