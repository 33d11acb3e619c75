// Reads through this database's own executor: tables, views, and foreign tables of any wrapper.
#pragma once

#include "source/connection.h"

namespace tablesync::source {

class LocalConnection : public Connection {
 public:
  ~LocalConnection() override;

  [[nodiscard]] std::string Method() const override { return "through the warehouse"; }
  Columns DescribeQuery(const std::string& sql) override;
  pg::Stream Stream(Fetch fetch) override;
  Clock Now() override;

 private:
  ResourceOwner owner_ = CurrentResourceOwner;
  Snapshot snapshot_ = nullptr;
};

}  // namespace tablesync::source
