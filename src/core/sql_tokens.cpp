#include "core/sql_tokens.h"

#include <algorithm>
#include <cctype>

namespace tablesync::core {
namespace {

std::size_t LengthThrough(std::string_view text, std::string_view closer, std::size_t from) {
  const std::size_t at = text.find(closer, from);
  return at == std::string_view::npos ? kUnclosed : at + closer.size();
}

std::size_t QuotedLength(std::string_view text, std::size_t opening, bool backslash_escapes) {
  const char quote = text[opening] == '[' ? ']' : text[opening];
  for (std::size_t at = opening + 1; at < text.size(); ++at) {
    if (backslash_escapes && text[at] == '\\') {
      ++at;
    } else if (text[at] == quote) {
      if (at + 1 == text.size() || text[at + 1] != quote) return at + 1;
      ++at;
    }
  }
  return kUnclosed;
}

std::size_t NestedCommentLength(std::string_view text) {
  int depth = 0;
  for (std::size_t at = 0; at + 1 < text.size(); ++at) {
    const std::string_view pair = text.substr(at, 2);
    if (pair != "/*" && pair != "*/") continue;
    depth += pair == "/*" ? 1 : -1;
    ++at;
    if (depth == 0) return at + 1;
  }
  return kUnclosed;
}

Token LineComment(std::string_view text) {
  return {TokenKind::kComment, std::min(text.find_first_of("\r\n"), text.size())};
}

Token WordOrCharacter(std::string_view text) {
  const auto length = std::find_if_not(text.begin(), text.end(), IsWordCharacter) - text.begin();
  return {TokenKind::kOther, std::max<std::size_t>(length, 1)};
}

Token NextPostgresToken(std::string_view text) {
  if (text.starts_with("--")) return LineComment(text);
  if (text.starts_with("/*")) return {TokenKind::kComment, NestedCommentLength(text)};
  if (text[0] == '\'') return {TokenKind::kString, QuotedLength(text, 0, false)};
  if (text[0] == '"') return {TokenKind::kOther, QuotedLength(text, 0, false)};
  if (Lower(text.substr(0, 2)) == "e'") return {TokenKind::kString, QuotedLength(text, 1, true)};
  if (text[0] == '$') {
    const std::size_t tag_end = text.find('$', 1);
    if (tag_end < WordOrCharacter(text).length) {
      return {TokenKind::kString, LengthThrough(text, text.substr(0, tag_end + 1), tag_end + 1)};
    }
  }
  return WordOrCharacter(text);
}

Token NextMySqlToken(std::string_view text, Quoting quoting) {
  const bool dashes = text.starts_with("--") && Trim(text.substr(2, 1)).empty();
  if (dashes || text[0] == '#') return LineComment(text);
  if (text.starts_with("/*")) {
    // Hints and version comments mean something to the server.
    const bool kept = text.starts_with("/*+") || text.starts_with("/*!");
    return {kept ? TokenKind::kOther : TokenKind::kComment, LengthThrough(text, "*/", 2)};
  }
  if (text[0] == '`' || (text[0] == '"' && quoting.ansi_quotes)) {
    return {TokenKind::kOther, QuotedLength(text, 0, false)};
  }
  if (text[0] == '\'' || text[0] == '"') {
    return {TokenKind::kString, QuotedLength(text, 0, quoting.backslash_escapes)};
  }
  return WordOrCharacter(text);
}

Token NextSqlServerToken(std::string_view text) {
  if (text.starts_with("--")) return LineComment(text);
  if (text.starts_with("/*")) return {TokenKind::kComment, NestedCommentLength(text)};
  if (text[0] == '\'') return {TokenKind::kString, QuotedLength(text, 0, false)};
  if (Lower(text.substr(0, 2)) == "n'") return {TokenKind::kString, QuotedLength(text, 1, false)};
  if (text[0] == '"' || text[0] == '[') return {TokenKind::kOther, QuotedLength(text, 0, false)};
  return WordOrCharacter(text);
}

}  // namespace

bool IsWordCharacter(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || c == '_' || c == '$' || byte >= 0x80;
}

Token NextToken(std::string_view text, Dialect dialect, Quoting quoting) {
  for (const std::string_view name : {kIncrementValueText, kInstanceText}) {
    if (text[0] == '{' && Lower(text.substr(0, name.size())) == name) {
      return {TokenKind::kOther, name.size()};
    }
  }
  switch (dialect) {
    case Dialect::kPostgres:
      return NextPostgresToken(text);
    case Dialect::kMySql:
      return NextMySqlToken(text, quoting);
    case Dialect::kSqlServer:
      return NextSqlServerToken(text);
  }
  __builtin_unreachable();
}

Names Tokens(std::string_view text, Dialect dialect, Quoting quoting) {
  Names tokens;
  while (!text.empty()) {
    const Token token = NextToken(text, dialect, quoting);
    const std::string_view piece = text.substr(0, token.length);
    text.remove_prefix(piece.size());
    if (token.kind != TokenKind::kComment && !Trim(piece).empty()) tokens.emplace_back(piece);
  }
  return tokens;
}

std::string Unquoted(std::string_view token) {
  if (token.empty() || token == "[" ||
      std::string_view("\"`'[").find(token[0]) == std::string_view::npos)
    return std::string(token);
  std::string name;
  for (std::size_t at = 1; at + 1 < token.size(); at += token[at] == token.back() ? 2 : 1)
    name += token[at];
  return name;
}

}  // namespace tablesync::core
