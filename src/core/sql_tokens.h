// Cuts SQL text into tokens, as each dialect's server would.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "core/dialect.h"

namespace tablesync::core {

// How a MySQL session reads quoted text, which its sql_mode decides.
struct Quoting {
  bool backslash_escapes = true;
  bool ansi_quotes = false;  // double quotes enclose a name
};

// Our placeholders, in lower case. Each is one token.
inline constexpr std::string_view kIncrementValueText = "{incrementvalue}";
inline constexpr std::string_view kInstanceText = "{instance}";

// The length of a quote or comment that does not end.
inline constexpr std::size_t kUnclosed = std::string_view::npos;

enum class TokenKind { kComment, kString, kOther };

struct Token {
  TokenKind kind;
  std::size_t length;
};

bool IsWordCharacter(char c);

// The token at the start of `text`, which must not be empty.
Token NextToken(std::string_view text, Dialect dialect, Quoting quoting);

// The words, quoted names, strings and single signs of a text, without comments and blanks.
Names Tokens(std::string_view text, Dialect dialect, Quoting quoting = {});
// A token without its quotes. Backslashes are left as they are.
std::string Unquoted(std::string_view token);

}  // namespace tablesync::core
