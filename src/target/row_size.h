// Estimates whether a row, or its key, is too big to be stored.
#pragma once

#include "target/target.h"

namespace tablesync::target {

struct RowSize {
  // Somewhat below the limits, which count headers too.
  static constexpr std::size_t kLongKey = 2500;
  static constexpr std::size_t kWideRow = 7000;

  [[nodiscard]] bool MayBeTooBig() const { return key > kLongKey || inline_bytes > kWideRow; }

  std::size_t key = 0;
  std::size_t inline_bytes = 0;  // what cannot be stored outside the row
};

class RowSizes {
 public:
  explicit RowSizes(const Target& target);

  // `row` is in the target's layout. Where no row can be too big, this is zero and costs nothing.
  [[nodiscard]] RowSize Of(const pg::Row& row) const {
    return watched_.empty() ? RowSize() : Measure(row);
  }

 private:
  [[nodiscard]] RowSize Measure(const pg::Row& row) const;

  std::size_t key_width_;
  std::vector<std::pair<std::size_t, int16>> watched_;  // positions, with the length of their type
};

}  // namespace tablesync::target
