// The locks that keep a PostgreSQL source's tables as they are while a run reads them.
//
// All sessions of a server share one table of locks, and when it is full their statements fail. A
// query locks each partition and each of their indexes until its transaction ends. Only the former
// are needed that long, so a run with many gives up the indexes after each statement.
#pragma once

#include "source/postgres/catalog.h"

namespace tablesync::source {

class TableLocks {
 public:
  // `room` is the value of pg::kLockRoomSql at the source.
  TableLocks(std::string source, int64 room) : source_(std::move(source)), room_(room) {}

  // Takes no lock yet. It refuses a table whose locks would not fit beside the others.
  void Add(const core::QualifiedName& name, const PostgresTable& table);
  // Those that were added since the last call, in one statement.
  void Take(PostgresSession& session);

  [[nodiscard]] bool ReleasesIndexes() const;
  // Statements that lock the partitions which were attached since. A read that gave up its locks
  // may have met those, and SnapshotCheck sees only what is locked.
  [[nodiscard]] std::string RelockSql() const;

 private:
  std::string source_;
  int64 room_;
  int64 relations_ = 0, indexes_ = 0;
  int64 most_indexes_ = 0;  // of one table
  std::set<std::string> added_;
  core::Names unlocked_, partitioned_;
};

}  // namespace tablesync::source
