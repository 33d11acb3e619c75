// What two snapshots of a PostgreSQL source, and two lists of a table's parts, say about the rows
// that may have changed between them. read/by_xid.h has the method.
#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "core/text.h"

namespace tablesync::core {

struct XidSnapshot {
  // `running` has ids with blanks between them.
  static XidSnapshot Parse(const std::string& oldest_running, const std::string& next,
                           const std::string& running);
  [[nodiscard]] std::string RunningText() const;

  // `xid` is that of a recent transaction, without its epoch, as the log has it.
  [[nodiscard]] bool Sees(std::uint32_t xid) const;

  // No row that `later` sees, and this one does not, has a lower id than the result. A transaction
  // that is still open has shown no row yet, so it does not hold that back.
  [[nodiscard]] std::int64_t LowestNewIn(const XidSnapshot& later) const;

  std::int64_t oldest_running = 0;  // its xmin
  std::int64_t next = 0;            // its xmax
  std::set<std::int64_t> running;   // without subtransactions; a standby lists none at all
};

// Both lists have a word for each of a table's parts, which starts with its OID and a colon, and
// changes if it is rewritten or attached anew. Returns the OIDs of the parts that were added, or
// nothing if one has changed or gone.
std::optional<Names> AddedParts(const std::string& before, const std::string& now);

}  // namespace tablesync::core
