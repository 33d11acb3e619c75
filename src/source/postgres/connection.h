// Reads a PostgreSQL source over our own connection.
#pragma once

#include "source/postgres/session.h"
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

  Horizon ReadHorizon(const core::QualifiedName& table) override;
  std::vector<TableEntry> ListTables(const std::string& schema) override;
  std::optional<Shape> Describe(const core::QualifiedName& table) override;
  core::Names ListSchemas() override;
  Comments CommentsOf(const core::QualifiedName& table) override;
  Indexes IndexesOf(const core::QualifiedName& table) override;
  void UseSchema(const std::string& schema) override;
  void PrepareToRead(const std::string& from, const std::string& user_sql) override;
  void CheckSnapshot() override;
  void WatchWrapper(const std::vector<WrappedTable>& tables) override;

 private:
  void RefuseOtherMoneyFormat();
  [[nodiscard]] std::string SearchPathSql() const;
  AskAbout Asking(const core::QualifiedName& table);

  std::string name_;
  std::string schema_, login_path_;
  PostgresSession session_;
  Clock clock_{};
  SnapshotCheck check_;
  bool has_read_ = false;
};

}  // namespace tablesync::source
