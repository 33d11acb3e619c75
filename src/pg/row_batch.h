// Rows in memory, and a way to work through them when some may raise an error.
//
// An error can be survived only in a subtransaction, and one for each row would double the time of
// a load. So rows go through it in batches.
#pragma once

#include "pg/rows.h"

namespace tablesync::pg {

class RowBatch : NonCopyable {
 public:
  explicit RowBatch(const Types& types);

  // Copies the row. It lasts until Clear.
  void Add(const Row& row);
  void Clear();
  // Clears the batch, and fills it. Returns false if the stream ended first.
  bool Refill(RowStream& rows);

  [[nodiscard]] bool IsFull() const { return size_ == most_rows_ || bytes_ >= kMostBytes; }
  [[nodiscard]] std::size_t size() const { return size_; }
  // Null after the last row.
  const Row* Next() { return next_ < size_ ? &rows_[next_++] : nullptr; }
  void Rewind() { next_ = 0; }

 private:
  static constexpr std::size_t kMostBytes = std::size_t{512} * 1024;

  std::size_t width_, most_rows_;
  // The columns whose values must be copied, each with the length of its type.
  std::vector<std::pair<std::size_t, int16>> by_reference_;
  RowBuffer cells_;
  std::vector<Row> rows_;
  std::size_t size_ = 0, next_ = 0, bytes_ = 0;
  Arena memory_;
};

// Calls `step` until it returns false. After an error that blames a row, it rolls back, calls
// `on_bad_row` and goes on. So `step` must write nothing, and must not advance a query.
void RepeatPastBadRows(const std::function<bool()>& step,
                       const std::function<void(const core::Error&)>& on_bad_row);

}  // namespace tablesync::pg
