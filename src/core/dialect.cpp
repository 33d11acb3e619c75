#include "core/dialect.h"

#include <utility>

namespace tablesync::core {
namespace {

std::string Enclose(std::string_view text, char quote, std::string_view also_doubled = {}) {
  std::string quoted(1, quote);
  for (const char c : text) {
    quoted.append(c == quote || also_doubled.find(c) != std::string_view::npos ? 2 : 1, c);
  }
  return quoted + quote;
}

// Within one string, the server would drop a backslash together with the line break after it.
std::string SqlServerLiteral(std::string_view value) {
  Names pieces;
  for (std::size_t at = 1; at < value.size(); ++at) {
    if (value[at - 1] != '\\' || (value[at] != '\n' && value[at] != '\r')) continue;
    pieces.push_back("N" + Enclose(value.substr(0, at), '\''));
    value.remove_prefix(std::exchange(at, 0));
  }
  const std::string last = "N" + Enclose(value, '\'');
  return pieces.empty()
             ? last
             : "(CAST(N'' AS nvarchar(max)) + " + Join(pieces, " + ") + " + " + last + ")";
}

std::string Combine(const Names& conditions, std::string_view word) {
  Names present;
  for (const std::string& condition : conditions) {
    if (!condition.empty()) present.push_back(condition);
  }
  if (present.size() == 1) return present.front();
  for (std::string& condition : present) condition.insert(0, "(").append(")");
  return Join(present, word);
}

}  // namespace

std::string Identifier(std::string_view name, Dialect dialect) {
  switch (dialect) {
    case Dialect::kPostgres:
      return Enclose(name, '"');
    case Dialect::kMySql:
      return Enclose(name, '`');
    case Dialect::kSqlServer:
      return Enclose(name, ']').replace(0, 1, "[");
  }
  __builtin_unreachable();
}

std::string IdentifierList(const Names& names) {
  Names quoted;
  for (const std::string& name : names) quoted.push_back(Identifier(name));
  return Join(quoted);
}

std::string Literal(std::string_view value, Dialect dialect) {
  const bool has_backslash = value.find('\\') != std::string_view::npos;
  switch (dialect) {
    case Dialect::kPostgres:
      return (has_backslash ? "E" : "") + Enclose(value, '\'', "\\");
    case Dialect::kMySql:
      // sql_mode decides what a backslash and an empty string mean, but hex is always the same.
      if (has_backslash || value.empty() || value.find('\0') != std::string_view::npos) {
        return "_utf8mb4 " + MySqlBinaryLiteral(value);
      }
      return Enclose(value, '\'');
    case Dialect::kSqlServer:
      return SqlServerLiteral(value);
  }
  __builtin_unreachable();
}

std::string Hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string digits;
  for (const unsigned char byte : bytes) {
    digits += kDigits[byte >> 4U];
    digits += kDigits[byte & 15U];
  }
  return digits;
}

std::string MySqlBinaryLiteral(std::string_view bytes) { return "X'" + Hex(bytes) + "'"; }

std::string NumberLiteral(std::string_view number, Dialect dialect) {
  const std::string_view digits = number.substr(number.starts_with('-') ? 1 : 0);
  const bool plain =
      !digits.empty() && digits.find_first_not_of("0123456789.") == std::string_view::npos;
  return plain ? std::string(number) : Literal(number, dialect);
}

std::string AllOf(const Names& conditions) { return Combine(conditions, " AND "); }

std::string AnyOf(const Names& conditions) {
  return Contains(conditions, "") ? "" : Combine(conditions, " OR ");
}

std::string Where(const std::string& condition) {
  return condition.empty() ? "" : " WHERE " + condition;
}

}  // namespace tablesync::core
