#include "source/local_connection.h"

#include "pg/foreign_scans.h"

namespace tablesync::source {
namespace {

// Rows that a policy hides must raise an error, and not look deleted. Functions plan their queries
// as rows are fetched, so this is set for each row, for which a pg::Settings would be too slow.
class ExactReading : pg::NonCopyable {
 public:
  ~ExactReading() { row_security = had_row_security_; }

 private:
  bool had_row_security_ = std::exchange(row_security, false);
  pg::CheckedForeignScans scans_;
};

std::set<Oid> LockedForeignTables() {
  std::set<Oid> tables;
  for (const std::string& oid : pg::ExecutePrepared(R"(
      SELECT ftrelid FROM pg_catalog.pg_foreign_table JOIN pg_catalog.pg_locks ON relation = ftrelid
      WHERE pid = pg_catalog.pg_backend_pid())")
                                    .Column()) {
    tables.insert(static_cast<Oid>(std::stoul(oid)));
  }
  return tables;
}

class MeasuredStream : public pg::RowStream {
 public:
  MeasuredStream(pg::Stream rows, const Fetch& fetch)
      : rows_(std::move(rows)),
        description_(pg::DescribeRows(TypesOf(fetch.columns))),
        stats_(*fetch.stats) {}

  const pg::Row* Next() override {
    const ExactReading exact;
    const pg::Row* row = rows_->Next();
    if (row != nullptr) {
      stats_.bytes_read +=
          static_cast<int64>(heap_compute_data_size(description_, row->values, row->nulls));
    }
    return row;
  }

 private:
  pg::Stream rows_;
  TupleDesc description_;
  ReadStats& stats_;
};

}  // namespace

LocalConnection::~LocalConnection() {
  pg::Release([this] { UnregisterSnapshotFromOwner(snapshot_, owner_); });
}

pg::QueryShape LocalConnection::Describe(const std::string& sql, bool has_user_sql) {
  pg::QueryShape shape = pg::DescribeQuery(sql);
  check_.has_user_sql |=
      has_user_sql || std::any_of(shape.relations.begin(), shape.relations.end(), [](Oid relation) {
        return pg::Call(get_rel_relkind, relation) == RELKIND_VIEW;
      });
  for (const pg::ForeignRead& read : shape.foreign_tables) known_foreign_tables_.insert(read.table);
  return shape;
}

pg::Stream LocalConnection::Stream(Fetch fetch) {
  if (snapshot_ == nullptr) {
    if (check_.has_user_sql) known_foreign_tables_.merge(LockedForeignTables());
    snapshot_ =
        pg::Guard([this] { return RegisterSnapshotOnOwner(GetTransactionSnapshot(), owner_); });
  }
  const ExactReading exact;
  return std::make_unique<MeasuredStream>(pg::Select(fetch.sql, {}, snapshot_), fetch);
}

void LocalConnection::CheckSnapshot() {
  if (snapshot_ == nullptr) return;
  const pg::Stream replaced = pg::Select(check_.Sql(), {}, snapshot_);
  if (const pg::Row* row = replaced->Next())
    RefuseReplaced("", pg::Type{TEXTOID}.ToText(row->values[0]));
}

std::set<Oid> LocalConnection::HiddenForeignTables() const {
  if (snapshot_ == nullptr || !check_.has_user_sql) return {};
  std::set<Oid> tables = LockedForeignTables();
  std::erase_if(tables, [this](Oid table) { return known_foreign_tables_.contains(table); });
  return tables;
}

Clock LocalConnection::Now() {
  const TimestampTz now = GetCurrentTimestamp();
  return {.instant = now, .wall_time = pg::Guard([&] {
                            return DatumGetTimestamp(DirectFunctionCall1(timestamptz_timestamp,
                                                                         TimestampTzGetDatum(now)));
                          })};
}

}  // namespace tablesync::source
