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
  // `user_sql` is the job's query or filter.
  pg::QueryShape Describe(const std::string& sql, const std::string& user_sql);

  // The one for which the executor is getting a row just now, or null.
  static const Fetch* CurrentFetch();

  // Those that the streams have started so far, also within functions.
  [[nodiscard]] const std::set<pg::ForeignRead>& foreign_scans() const { return foreign_scans_; }

 private:
  ResourceOwner owner_ = CurrentResourceOwner;
  Snapshot snapshot_ = nullptr;
  SnapshotCheck check_;
  std::set<pg::ForeignRead> foreign_scans_;
};

}  // namespace tablesync::source
