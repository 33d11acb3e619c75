#include "core/mysql_session_rules.h"

#include <algorithm>
#include <array>

namespace tablesync::core {

std::string ReadingSqlMode(std::string_view sql_mode) {
  // ANSI and TRADITIONAL stand for several modes, which the server also lists one by one.
  const Names dropped{"ANSI",
                      "ERROR_FOR_DIVISION_BY_ZERO",
                      "NO_ZERO_DATE",
                      "NO_ZERO_IN_DATE",
                      "ONLY_FULL_GROUP_BY",
                      "PAD_CHAR_TO_FULL_LENGTH",
                      "STRICT_ALL_TABLES",
                      "STRICT_TRANS_TABLES",
                      "TRADITIONAL"};
  Names modes = Split(sql_mode, ',');
  std::erase_if(modes, [&](const std::string& mode) { return Contains(dropped, mode); });
  return Join(modes, ",");
}

Quoting QuotingOf(std::string_view sql_mode) {
  const Names modes = Split(sql_mode, ',');
  return {.backslash_escapes = !Contains(modes, "NO_BACKSLASH_ESCAPES"),
          .ansi_quotes = Contains(modes, "ANSI_QUOTES")};
}

bool IsHarmlessWarning(int code) {
  constexpr std::array kHarmless{1287, 1681, 3719, 3778, 3962,
                                 4095, 4096,                     // a spelling is deprecated
                                 1739, 3170,                     // an index cannot be used
                                 1064, 3123, 3125, 3126, 3128};  // an optimizer hint is ignored
  return std::find(kHarmless.begin(), kHarmless.end(), code) != kHarmless.end();
}

}  // namespace tablesync::core
