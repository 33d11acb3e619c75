// Reads through this database's own executor: tables, views, and foreign tables of any wrapper.
#pragma once

#include "source/connection.h"
#include "source/snapshot_check.h"

namespace tablesync::source {

class LocalConnection : public Connection {
 public:
  ~LocalConnection() override;

  [[nodiscard]] core::Dialect dialect() const override { return core::Dialect::kPostgres; }
  [[nodiscard]] std::string Transport() const override { return "through the warehouse"; }
  pg::Stream Stream(Fetch fetch) override;
  Clock Now() override;
  void CheckSnapshot() override;

  // Also locks the relations, which comes before the snapshot unless the caller has one already.
  pg::QueryShape Describe(const std::string& sql, bool has_user_sql);

  // The foreign tables that no description has shown, since only a function reads them.
  [[nodiscard]] std::set<Oid> HiddenForeignTables() const;

 private:
  ResourceOwner owner_ = CurrentResourceOwner;
  Snapshot snapshot_ = nullptr;
  SnapshotCheck check_;
  std::set<Oid> known_foreign_tables_;
};

}  // namespace tablesync::source
