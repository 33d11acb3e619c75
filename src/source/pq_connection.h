// Reads a PostgreSQL source over our own connection.
#pragma once

#include "source/pq_session.h"

namespace tablesync::source {

class PqConnection : public RemoteConnection {
 public:
  PqConnection(const Server& server, const ServerNotes& notes);

  [[nodiscard]] std::string Method() const override { return "by binary COPY"; }
  [[nodiscard]] std::string Fetched(const Column& column) const override;
  Columns DescribeQuery(const std::string& sql) override;
  pg::Stream Stream(Fetch fetch) override;
  Clock Now() override { return clock_; }

  Horizon ReadHorizon(const core::QualifiedName& table) override;
  std::vector<Listed> ListTables(const std::string& schema) override;
  std::optional<RemoteTable> Describe(const core::QualifiedName& table) override;
  void CheckComplete(const std::string& select) override;

 private:
  // Replaces the remote type in each column with the warehouse's.
  void MapTypes(Columns& columns);

  std::string name_;
  PqSession session_;
  Clock clock_{};
};

}  // namespace tablesync::source
