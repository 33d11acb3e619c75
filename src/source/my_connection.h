// Reads a MySQL or MariaDB source over our own connection.
#pragma once

#include "source/foreign_server.h"
#include "source/my_session.h"

namespace tablesync::source {

class MyConnection : public RemoteConnection {
 public:
  MyConnection(const Server& server, const ServerNotes& notes);

  [[nodiscard]] core::Dialect dialect() const override { return core::Dialect::kMySql; }
  [[nodiscard]] std::string Method() const override { return "by a MySQL stream"; }
  [[nodiscard]] std::string Fetched(const Column& column) const override;
  [[nodiscard]] std::string Compared(const Column& column) const override;
  [[nodiscard]] std::string Exact(const Column& column) const override;
  [[nodiscard]] std::string IsNull(const Column& column) const override;
  [[nodiscard]] std::string Literal(const Column& column, const std::string& text) const override;
  Columns DescribeQuery(const std::string& sql) override;
  pg::Stream Stream(Fetch fetch) override;
  Clock Now() override { return clock_; }

  std::vector<Listed> ListTables(const std::string& schema) override;
  std::optional<RemoteTable> Describe(const core::QualifiedName& table) override;

 private:
  void LogIn(const Server& server, const ServerNotes& notes);
  std::vector<pg::Values> Query(const std::string& sql);
  [[nodiscard]] std::string TextLiteral(const std::string& text) const { return Literal({}, text); }

  std::string name_;
  SocketReservation reservation_;
  MySession session_;
  Clock clock_{};
};

}  // namespace tablesync::source
