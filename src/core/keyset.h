// Conditions that compare a tuple of columns with a tuple of values.
#pragma once

#include <string>

#include "core/text.h"

namespace tablesync::core {

enum class Side { kAbove, kBelow };

inline Side Opposite(Side side) { return side == Side::kAbove ? Side::kBelow : Side::kAbove; }

// A value, as the literals of the least and the greatest that a source could hold for it. They
// differ where the source is more precise than the warehouse.
struct Span {
  static Span Of(const std::string& literal) { return {.least = literal, .greatest = literal}; }

  // The one to compare with, to get the rows on `side`.
  [[nodiscard]] const std::string& Bound(Side side, bool inclusive) const {
    return (side == Side::kAbove) == inclusive ? least : greatest;
  }

  std::string least, greatest;
};
using Spans = std::vector<Span>;

// Rows on `side` of `values`, which may be fewer than `columns`. Both are SQL text.
//
// Written as `a >= x AND (a > x OR b > y)`: postgres_fdw does not push a row comparison down, and
// MySQL uses no index for one.
std::string Beyond(const Names& columns, const Spans& values, Side side, bool inclusive);

// Rows whose `columns` equal one of `rows`, of which there is at least one. All are SQL text.
std::string Among(const Names& columns, const std::vector<Spans>& rows);

// The same as a join, for a partitioned table: PostgreSQL would copy a list for each partition, and
// search each of them for all of its rows. The rows are single values, and follow `first_row`.
std::string AmongValues(const Names& columns, const Names& first_row,
                        const std::vector<Spans>& rows);

}  // namespace tablesync::core
