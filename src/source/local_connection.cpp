#include "source/local_connection.h"

#include "pg/foreign_scan_log.h"
#include "pg/foreign_scans.h"

namespace tablesync::source {
namespace {

const Fetch* current_fetch = nullptr;

// Rows that a policy hides must raise an error, and not look deleted. Functions plan their queries
// as rows are fetched, so this is set for each row, for which a pg::Settings would be too slow.
class ExactReading : pg::NonCopyable {
 public:
  ExactReading(const Fetch& fetch, std::set<pg::ForeignRead>& scans)
      : outer_fetch_(std::exchange(current_fetch, &fetch)), log_(scans) {}
  ~ExactReading() {
    row_security = had_row_security_;
    current_fetch = outer_fetch_;
  }

 private:
  const Fetch* outer_fetch_;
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
        fetch_(fetch) {}

  const pg::Row* Next() override {
    const ExactReading exact(fetch_, foreign_scans_);
    const pg::Row* row = NextOfWrapper();
    if (row != nullptr) {
      fetch_.stats->bytes_read +=
          static_cast<int64>(heap_compute_data_size(description_, row->values, row->nulls));
    }
    return row;
  }

 private:
  const pg::Row* NextOfWrapper() {
    try {
      return rows_->Next();
    } catch (core::Error& error) {
      error.is_source_busy = error.sqlstate == core::sqlstate::kLockNotAvailable &&
                             error.context.find("remote SQL command") != std::string::npos;
      if (fetch_.privacy == Privacy::kNone || !error.sqlstate.starts_with("22")) throw;
      // The context of a file's error goes on to quote the value, or its whole line.
      error.context = error.context.substr(0, error.context.find(": \""));
      throw;
    }
  }

  pg::Stream rows_;
  std::set<pg::ForeignRead>& foreign_scans_;
  TupleDesc description_;
  Fetch fetch_;
};

}  // namespace

const Fetch* LocalConnection::CurrentFetch() { return current_fetch; }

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
  const ExactReading exact(fetch, foreign_scans_);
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
