#include "source/local_connection.h"

#include "pg/session.h"

namespace tablesync::source {
namespace {

class MeasuredStream : public pg::RowStream {
 public:
  MeasuredStream(pg::Stream rows, const Fetch& fetch)
      : rows_(std::move(rows)),
        description_(pg::DescribeRows(TypesOf(fetch.columns))),
        tally_(*fetch.tally) {}

  const pg::Row* Next() override {
    const pg::Row* row = rows_->Next();
    if (row != nullptr) {
      tally_.bytes_read +=
          static_cast<int64>(heap_compute_data_size(description_, row->values, row->nulls));
    }
    return row;
  }

 private:
  pg::Stream rows_;
  TupleDesc description_;
  Tally& tally_;
};

}  // namespace

LocalConnection::~LocalConnection() {
  pg::Release([this] { UnregisterSnapshotFromOwner(snapshot_, owner_); });
}

Columns LocalConnection::DescribeQuery(const std::string& sql) {
  const pg::QueryShape shape = pg::DescribeQuery(sql);
  Columns columns;
  for (std::size_t i = 0; i < shape.names.size(); ++i) {
    columns.push_back({shape.names[i], shape.names[i], shape.types[i].Base(), shape.types[i]});
  }
  return columns;
}

pg::Stream LocalConnection::Stream(Fetch fetch) {
  // Not before the sources are locked: one that is truncated after the snapshot looks empty.
  if (snapshot_ == nullptr) {
    snapshot_ =
        pg::Guard([this] { return RegisterSnapshotOnOwner(GetTransactionSnapshot(), owner_); });
  }
  // Rows that a policy hides must raise an error, not look deleted.
  const pg::Settings no_hidden_rows(core::Options{{"row_security", "off"}});
  return std::make_unique<MeasuredStream>(pg::Select(fetch.sql, {}, snapshot_), fetch);
}

Clock LocalConnection::Now() {
  const TimestampTz now = GetCurrentTimestamp();
  return {now, pg::Guard([&] {
            return DatumGetTimestamp(
                DirectFunctionCall1(timestamptz_timestamp, TimestampTzGetDatum(now)));
          })};
}

}  // namespace tablesync::source
