// Conditions that compare a tuple of columns with a tuple of values.
#pragma once

#include <string>

#include "core/text.h"

namespace tablesync::core {

enum class Side { kAbove, kBelow };

inline Side Opposite(Side side) { return side == Side::kAbove ? Side::kBelow : Side::kAbove; }

// Rows on `side` of `values`, which may be fewer than `columns`. Both are SQL text.
//
// Written as `a >= x AND (a > x OR b > y)`: postgres_fdw does not push a row comparison down, and
// MySQL uses no index for one.
std::string Beyond(const Names& columns, const Names& values, Side side, bool inclusive);

}  // namespace tablesync::core
