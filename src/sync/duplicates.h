// Leaves one row per key, for a source that does not guarantee it.
#pragma once

#include "source/connection.h"

namespace tablesync::sync {

// The key is the first `key_width` columns. The greater cursor wins; rows that it cannot tell
// apart must be the same.
pg::Stream OneRowPerKey(pg::RowStream& rows, const source::Columns& columns, std::size_t key_width,
                        std::optional<std::size_t> cursor);

}  // namespace tablesync::sync
