#include "source/local_connection.h"

#include "pg/foreign_scans.h"
#include "pg/wrapper_session.h"

namespace tablesync::source {
namespace {

// Rows that a policy hides must raise an error, and not look deleted. Functions plan their queries
// as rows are fetched, so this is set for each row, for which a pg::Settings would be too slow.
class ExactReading : pg::NonCopyable {
 public:
  explicit ExactReading(std::set<pg::ForeignRead>& scans) : log_(scans) {}
  ~ExactReading() { row_security = had_row_security_; }

 private:
  bool had_row_security_ = std::exchange(row_security, false);
  pg::CheckedForeignScans checked_;
  pg::ForeignScanLog log_;
};

class MeasuredStream : public pg::RowStream {
 public:
  MeasuredStream(pg::Stream rows, const Fetch& fetch, std::set<pg::ForeignRead>& scans)
      : rows_(std::move(rows)),
        foreign_scans_(scans),
        description_(pg::DescribeRows(TypesOf(fetch.columns))),
        stats_(*fetch.stats) {}

  const pg::Row* Next() override {
    const ExactReading exact(foreign_scans_);
    const pg::Row* row = rows_->Next();
    if (row != nullptr) {
      stats_.bytes_read +=
          static_cast<int64>(heap_compute_data_size(description_, row->values, row->nulls));
    }
    return row;
  }

 private:
  pg::Stream rows_;
  std::set<pg::ForeignRead>& foreign_scans_;
  TupleDesc description_;
  ReadStats& stats_;
};

}  // namespace

LocalConnection::~LocalConnection() {
  pg::Release([this] { UnregisterSnapshotFromOwner(snapshot_, owner_); });
}

pg::QueryShape LocalConnection::Describe(const std::string& sql, const std::string& user_sql) {
  check_.user_sql += user_sql;
  check_.may_list_functions =
      pg::Call(pg_class_aclcheck, ProcedureRelationId, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
  return pg::DescribeQuery(sql);
}

pg::Stream LocalConnection::Stream(Fetch fetch) {
  if (snapshot_ == nullptr) {
    snapshot_ =
        pg::Guard([this] { return RegisterSnapshotOnOwner(GetTransactionSnapshot(), owner_); });
  }
  const ExactReading exact(foreign_scans_);
  return std::make_unique<MeasuredStream>(pg::Select(fetch.sql, {}, snapshot_), fetch,
                                          foreign_scans_);
}

void LocalConnection::CheckSnapshot() {
  if (snapshot_ == nullptr) return;
  const pg::Stream replaced = pg::Select(check_.Sql(), {}, snapshot_);
  if (const pg::Row* row = replaced->Next())
    RefuseReplaced("", pg::Type{TEXTOID}.ToText(row->values[0]));
}

Clock LocalConnection::Now() {
  const TimestampTz now = GetCurrentTimestamp();
  return {.instant = now, .wall_time = pg::Guard([&] {
                            return DatumGetTimestamp(DirectFunctionCall1(timestamptz_timestamp,
                                                                         TimestampTzGetDatum(now)));
                          })};
}

}  // namespace tablesync::source
