#include "target/row_size.h"

#include <bit>

namespace tablesync::target {
namespace {

// A longer value can be stored outside the row.
constexpr std::size_t kLongestInline = 24;

}  // namespace

RowSizes::RowSizes(const Target& target) : key_width_(target.match_width) {
  const bool may_be_wide = target.columns.size() * kLongestInline > RowSize::kWideRow;
  for (std::size_t i = 0; i < (may_be_wide ? target.columns.size() : key_width_); ++i) {
    const int16 length = pg::Call(get_typlen, target.columns[i].type.oid);
    if (may_be_wide || length == -1) watched_.emplace_back(i, length);
  }
}

RowSize RowSizes::Measure(const pg::Row& row) const {
  RowSize total;
  for (const auto& [position, length] : watched_) {
    if (row.nulls[position]) continue;
    const std::size_t size = length == -1 ? toast_raw_datum_size(row.values[position]) : length;
    if (position < key_width_) total.key += size;
    total.inline_bytes =
        length == -1 ? total.inline_bytes + std::min(size, kLongestInline)
                     : TYPEALIGN(std::min<std::size_t>(std::bit_floor(size), MAXIMUM_ALIGNOF),
                                 total.inline_bytes) +
                           size;
  }
  return total;
}

}  // namespace tablesync::target
