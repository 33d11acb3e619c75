// Finds places in the order of a cursor and a key, for windows and pages.
#pragma once

#include "read/context.h"

namespace tablesync::read {

// The columns of a keyset: the cursor, then the key unless the cursor is unique.
Positions KeysetOrder(const Plan& plan);

// The values of `order` in the count-th row that meets `condition`, if there is such a row.
std::optional<core::Names> FindBoundary(source::Reader& reader, const Positions& order,
                                        core::Side side, const std::string& condition, int64 count);

// Rows with a NULL in one of the columns, which no comparison finds. Empty if there can be none.
std::string Unordered(const source::Reader& reader, const Positions& columns);

}  // namespace tablesync::read
