// Leaves one row per key, for a source that does not guarantee it.
#pragma once

#include "source/connection.h"

namespace tablesync::read {

struct SortKey {
  pg::Type type;
  Oid collation;
};

// `key` tells how to compare the leading columns. The greater cursor wins; rows that it cannot tell
// apart must be the same.
pg::Stream OneRowPerKey(pg::RowStream& rows, const source::Columns& columns,
                        const std::vector<SortKey>& key, std::optional<std::size_t> cursor);

// For a key that is unique, from a scan that may meet a row twice. Either version will do.
pg::Stream AnyRowPerKey(pg::RowStream& rows, const source::Columns& columns,
                        const std::vector<SortKey>& key, std::optional<std::size_t> cursor);

// For a key that was meant to be unique: two rows with one key are an error, even if they are
// equal.
pg::Stream RefusingRepeats(pg::RowStream& rows, const source::Columns& columns,
                           const std::vector<SortKey>& key);

}  // namespace tablesync::read
