// The names that sync_add_tables takes: `audit_*`, `"Line No"`, `users.ssn`.
#pragma once

#include "core/text.h"

namespace tablesync::core {

class NamePattern {
 public:
  // `*` stands for any text, unless it is within double quotes.
  explicit NamePattern(std::string_view text);

  [[nodiscard]] bool HasWildcard() const { return pieces_.size() > 1; }
  [[nodiscard]] std::string Text() const { return Join(pieces_, "*"); }

  // A wildcard ignores letter case. A plain name selects what FindName finds.
  [[nodiscard]] Names Select(const Names& names) const;

 private:
  Names pieces_{""};  // between the wildcards
};

// Splits at the separators that are outside double quotes, and keeps those quotes.
Names SplitOutsideQuotes(std::string_view text, char separator, std::string_view argument);

std::vector<NamePattern> ParsePatterns(std::string_view list, std::string_view argument);

// `column`, or `table.column`.
struct ColumnPattern {
  ColumnPattern(std::string_view text, std::string_view argument);

  std::optional<NamePattern> table;
  NamePattern column{""};
};

}  // namespace tablesync::core
