#include "core/dialect.h"

namespace tablesync::core {
namespace {

std::string Enclose(std::string_view text, char quote, std::string_view also_doubled = {}) {
  std::string quoted(1, quote);
  for (const char c : text) {
    quoted.append(c == quote || also_doubled.find(c) != std::string_view::npos ? 2 : 1, c);
  }
  return quoted + quote;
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
  }
  __builtin_unreachable();
}

std::string MySqlBinaryLiteral(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string literal = "X'";
  for (const unsigned char byte : bytes) {
    literal += kDigits[byte >> 4U];
    literal += kDigits[byte & 15U];
  }
  return literal + "'";
}

std::string MySqlNumberLiteral(std::string_view number) {
  const std::string_view digits = number.substr(number.starts_with('-') ? 1 : 0);
  const bool plain =
      !digits.empty() && digits.find_first_not_of("0123456789.") == std::string_view::npos;
  return plain ? std::string(number) : Literal(number, Dialect::kMySql);
}

std::string AllOf(const Names& conditions) { return Combine(conditions, " AND "); }

std::string AnyOf(const Names& conditions) {
  return Contains(conditions, "") ? "" : Combine(conditions, " OR ");
}

std::string Where(const std::string& condition) {
  return condition.empty() ? "" : " WHERE " + condition;
}

}  // namespace tablesync::core
