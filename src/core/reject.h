// A bad row that a run has set aside.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/text.h"

namespace tablesync::core {

// With more bad rows than this, the fault is in the table or the job, and the run fails.
inline constexpr std::size_t kMostRejects = 10'000;

// How the next run asks the source for the row. A run that reads all rows needs no way.
enum class FoundBy { kKey, kCursor, kKeyOrCursor, kNothing };

struct Reject {
  std::string key;  // a JSON object, as sync_rejects shows it
  std::string column, error, sqlstate;
  FoundBy found_by = FoundBy::kNothing;
  Names source_values;  // of the key, and then of the cursor unless that is NULL
  Names target_key;     // none if the target cannot have the row. It is not stored.
};
using Rejects = std::vector<Reject>;

// Fails if `count` is over the limit. `example` is one of them.
void LimitRejects(std::size_t count, const std::string& example);

}  // namespace tablesync::core
