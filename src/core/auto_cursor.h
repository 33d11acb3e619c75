// Which column `cursor => 'auto'` takes, where the source does not say.
#pragma once

#include <string_view>

namespace tablesync::core {

// Whether a name says when the row as a whole last changed. `updated_at` and `ModifiedDate` do.
// `avatar_updated_at` does not: a cursor on it would miss every other change.
bool NamesRowChange(std::string_view column);

}  // namespace tablesync::core
