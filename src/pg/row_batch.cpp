#include "pg/row_batch.h"

#include "pg/session.h"

namespace tablesync::pg {
namespace {

constexpr std::size_t kMostRows = 2000;
constexpr std::size_t kMostCells = 64'000;

}  // namespace

RowBatch::RowBatch(const Types& types)
    : width_(types.size()),
      most_rows_(std::min(kMostRows, kMostCells / (width_ + 1))),
      cells_(width_ * most_rows_) {
  for (std::size_t i = 0; i < width_; ++i) {
    if (!Call(get_typbyval, types[i].oid))
      by_reference_.emplace_back(i, Call(get_typlen, types[i].oid));
  }
  for (std::size_t i = 0; i < most_rows_; ++i)
    rows_.push_back({.values = cells_->values + i * width_, .nulls = cells_->nulls + i * width_});
}

void RowBatch::Add(const Row& row) {
  const Row& copy = rows_[size_];
  std::copy_n(row.values, width_, copy.values);
  std::copy_n(row.nulls, width_, copy.nulls);
  const UseMemory use(memory_.get());
  Guard([&] {
    for (const auto& [column, length] : by_reference_) {
      if (row.nulls[column]) continue;
      copy.values[column] = datumCopy(row.values[column], false, length);
      bytes_ += datumGetSize(copy.values[column], false, length);
    }
  });
  ++size_;
}

void RowBatch::Clear() {
  size_ = next_ = bytes_ = 0;
  memory_.Reset();
}

bool RowBatch::Refill(RowStream& rows) {
  for (Clear(); !IsFull();) {
    const Row* row = rows.Next();
    if (row == nullptr) return false;
    Add(*row);
  }
  return true;
}

void RepeatPastBadRows(const std::function<bool()>& step,
                       const std::function<void(const core::Error&)>& on_bad_row) {
  for (;;) {
    try {
      Subtransaction([&] {
        while (step()) {
        }
      });
      return;
    } catch (const core::Error& error) {
      if (!error.blames_row) throw;
      on_bad_row(error);
    }
  }
}

}  // namespace tablesync::pg
