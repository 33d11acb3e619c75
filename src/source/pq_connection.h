// Reads a PostgreSQL source over our own connection.
#pragma once

#include "source/pq_session.h"
#include "source/snapshot_check.h"

namespace tablesync::source {

class PqConnection : public RemoteConnection {
 public:
  struct TooOld : core::Error {
    using Error::Error;
  };

  PqConnection(const Server& server, const ServerNotes& notes);

  [[nodiscard]] std::string Method() const override { return "by binary COPY"; }
  [[nodiscard]] std::string Fetched(const Column& column) const override;
  [[nodiscard]] std::string Compared(const Column& column) const override;
  [[nodiscard]] bool CountsAsWarehouse() const override;
  Columns DescribeQuery(const std::string& sql) override;
  pg::Stream Stream(Fetch fetch) override;
  Clock Now() override { return clock_; }

  Horizon ReadHorizon(const core::QualifiedName& table) override;
  std::vector<Listed> ListTables(const std::string& schema) override;
  std::optional<RemoteTable> Describe(const core::QualifiedName& table) override;
  void PrepareToRead(const std::string& from, bool has_user_sql) override;
  void CheckSnapshot() override;

  // See Sources::WatchWrapper. `tables` are foreign tables of `server`.
  void WatchWrapper(const Server& server, const std::vector<pg::Table>& tables);

 private:
  void RefuseOtherMoneyFormat();

  std::string name_;
  PqSession session_;
  Clock clock_{};
  SnapshotCheck check_;
  bool has_read_ = false;
};

}  // namespace tablesync::source
