#include "source/postgres/table_locks.h"

#include "pg/lock_room.h"

namespace tablesync::source {
namespace {

std::string LockSql(const core::Names& tables) {
  return "LOCK TABLE " + core::Join(tables) + " IN ACCESS SHARE MODE;";
}

}  // namespace

void TableLocks::Add(const core::QualifiedName& name, const PostgresTable& table) {
  if (!added_.insert(name.Sql()).second) return;
  relations_ += table.relations;
  indexes_ += table.indexes;
  most_indexes_ = std::max(most_indexes_, table.indexes);
  pg::RequireLockRoom(relations_ + most_indexes_, room_, "source " + core::Quoted(source_));
  unlocked_.push_back(name.Sql());
  if (table.shape.is_partitioned) partitioned_.push_back(name.Sql());
}

void TableLocks::Take(PostgresSession& session) {
  // As one of several statements, since Pgpool-II would otherwise send it to its standbys too.
  if (!unlocked_.empty()) session.RunScript("SELECT;" + LockSql(std::exchange(unlocked_, {})));
}

bool TableLocks::ReleasesIndexes() const {
  constexpr int64 kModestShare = 4;
  return relations_ + indexes_ > room_ / kModestShare;
}

std::string TableLocks::RelockSql() const {
  return ReleasesIndexes() && !partitioned_.empty() ? LockSql(partitioned_) : "";
}

}  // namespace tablesync::source
