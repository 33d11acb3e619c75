// A user's query or filter, made safe to embed in a larger statement.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/dialect.h"
#include "core/options.h"
#include "core/sql_tokens.h"

namespace tablesync::core {

enum class Placeholder { kIncrementValue, kInstance };

class UserSql {
 public:
  // Drops comments and a closing semicolon. Refuses unbalanced text and second statements.
  UserSql(std::string_view text, Dialect dialect, std::string_view argument, Quoting quoting = {});

  [[nodiscard]] bool Uses(Placeholder placeholder) const;

  // Both arguments are literals that the dialect has already quoted.
  [[nodiscard]] std::string Render(const std::string& increment, const std::string& instance) const;

 private:
  void AppendText(std::string_view text);

  std::vector<std::variant<std::string, Placeholder>> pieces_;
};

// Whether a condition is sure to give the same answer for as long as a row stays the same. It may
// have only these `columns`, literals, operators and a few well-known functions.
bool DependsOnlyOnRow(std::string_view text, const Names& columns, Dialect dialect,
                      Quoting quoting);

// Rewrites a condition or expression over a row with these `columns`. `replacements` has the new
// SQL for some of them. Text with a subquery stays as it is, since its names may be another
// table's.
std::string ReplaceColumns(std::string_view text, const Names& columns, const Options& replacements,
                           Dialect dialect = Dialect::kPostgres, Quoting quoting = {});

}  // namespace tablesync::core
