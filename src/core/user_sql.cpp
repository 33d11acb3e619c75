#include "core/user_sql.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "core/error.h"

namespace tablesync::core {
namespace {

// People often write a placeholder in quotes, as other tools require.
std::optional<Placeholder> AsPlaceholder(std::string_view text, TokenKind kind) {
  if (Lower(text.substr(0, 2)) == "n'") text.remove_prefix(1);
  const std::string name =
      Lower(kind == TokenKind::kString ? text.substr(1, text.size() - 2) : text);
  if (name == kIncrementValueText) return Placeholder::kIncrementValue;
  if (name == kInstanceText) return Placeholder::kInstance;
  return std::nullopt;
}

bool MentionsPlaceholder(std::string_view text) {
  const std::string lower = Lower(text);
  return lower.find(kIncrementValueText) != std::string::npos ||
         lower.find(kInstanceText) != std::string::npos;
}

// The column that a word or a quoted name stands for.
std::optional<std::string> ColumnNamed(std::string_view piece, const Names& columns) {
  std::string name = Lower(piece);
  if (piece[0] == '"' || piece[0] == '`' || (piece[0] == '[' && piece.size() > 1)) {
    name = Unquoted(piece);
  } else if (!IsWordCharacter(piece[0]) ||
             std::isdigit(static_cast<unsigned char>(piece[0])) != 0) {
    return std::nullopt;
  }
  const auto found = FindName(columns, name);
  return found ? std::optional(columns[*found]) : std::nullopt;
}

// Whether PostgreSQL could read a string, given in lower case, as a time that moves.
bool MayMeanThePresent(std::string string) {
  std::replace_if(
      string.begin(), string.end(), [](char c) { return c < 'a' || c > 'z'; }, ' ');
  const Names words = Split(string, ' ');
  return std::any_of(words.begin(), words.end(), [](const std::string& word) {
    // The letter of an escape such as \t may come before it.
    return word.ends_with("now") || word.ends_with("today") || word.ends_with("tomorrow") ||
           word.ends_with("yesterday");
  });
}

}  // namespace

UserSql::UserSql(std::string_view text, Dialect dialect, std::string_view argument,
                 Quoting quoting) {
  const auto refusal = [&](const char* problem, const char* hint) {
    return Error(sqlstate::kSyntaxError, std::string(argument) + " " + problem, hint);
  };
  int depth = 0;
  bool ended = false;
  bool blank = true;
  while (!text.empty() && depth >= 0) {
    const Token token = NextToken(text, dialect, quoting);
    if (token.length == kUnclosed) {
      throw refusal("has a quote or comment that is not closed", "Close it.");
    }
    const std::string_view piece = text.substr(0, token.length);
    text.remove_prefix(token.length);
    if (token.kind == TokenKind::kComment || Trim(piece).empty()) {
      AppendText(token.kind == TokenKind::kComment ? " " : piece);
      continue;
    }
    if (piece == ";") {
      ended = true;
      continue;
    }
    if (ended) throw refusal("holds more than one statement", "Remove the inner semicolon.");
    blank = false;
    if (const auto placeholder = AsPlaceholder(piece, token.kind)) {
      pieces_.emplace_back(*placeholder);
      continue;
    }
    if (token.kind == TokenKind::kString && MentionsPlaceholder(piece)) {
      throw refusal("has a placeholder inside a longer string",
                    "A placeholder stands for a whole value: write concat('a', {INSTANCE}).");
    }
    depth += static_cast<int>(piece == "(") - static_cast<int>(piece == ")");
    AppendText(piece);
    // In MySQL, two minus signs would start a comment once a blank of ours came after them.
    if (piece == "-" && text.starts_with('-')) AppendText(" ");
  }
  if (depth != 0) throw refusal("has unbalanced parentheses", "Give each parenthesis its match.");
  if (blank) throw refusal("is empty", "Leave the argument out, or name it in reset.");
}

void UserSql::AppendText(std::string_view text) {
  if (pieces_.empty() || !std::holds_alternative<std::string>(pieces_.back())) {
    pieces_.emplace_back(std::string());
  }
  std::get<std::string>(pieces_.back()) += text;
}

bool UserSql::Uses(Placeholder placeholder) const {
  return std::any_of(pieces_.begin(), pieces_.end(), [&](const auto& piece) {
    const auto* found = std::get_if<Placeholder>(&piece);
    return found != nullptr && *found == placeholder;
  });
}

std::string UserSql::Render(const std::string& increment, const std::string& instance) const {
  std::string sql;
  for (const auto& piece : pieces_) {
    if (const auto* text = std::get_if<std::string>(&piece)) {
      sql += *text;
    } else {
      // The blanks keep a literal from fusing with a word before it, such as E or U&.
      const bool is_instance = std::get<Placeholder>(piece) == Placeholder::kInstance;
      sql.append(" ").append(is_instance ? instance : increment).append(" ");
    }
  }
  return Trim(sql);
}

bool DependsOnlyOnRow(std::string_view text, const Names& columns, Dialect dialect,
                      Quoting quoting) {
  static const Names kKeywords = Split(
      "and or not xor is null in between like ilike escape true false unknown distinct from case "
      "when then else end as div mod any all array binary regexp rlike "
      "int integer smallint bigint signed unsigned numeric decimal text char varchar boolean uuid "
      "date timestamp timestamptz datetime interval year month day",
      ' ');
  static const Names kFunctions = Split(
      "cast coalesce nullif ifnull if greatest least abs round floor ceil lower upper length "
      "char_length left right substr substring trim concat starts_with extract date_trunc md5",
      ' ');
  // These do not mean a column, even if the table has one of that name.
  static const Names kVolatile = Split(
      "@ { current_date current_time current_timestamp localtime localtimestamp current_user "
      "current_role select table session_user user utc_date utc_time utc_timestamp",
      ' ');
  const Names tokens = Tokens(text, dialect, quoting);
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::string word = Lower(tokens[i]);
    const bool is_call = i + 1 < tokens.size() && tokens[i + 1] == "(";
    const TokenKind kind = NextToken(word, dialect, quoting).kind;
    if (kind == TokenKind::kString) {
      if (dialect == Dialect::kPostgres && MayMeanThePresent(word)) return false;
    } else if (Contains(kVolatile, word.substr(0, word[0] == '{' ? 1 : word.size())) ||
               word.starts_with("/*")) {
      return false;
    } else if (const bool is_name = word[0] == '"' || word[0] == '`' ||
                                    (IsWordCharacter(word[0]) &&
                                     std::isdigit(static_cast<unsigned char>(word[0])) == 0);
               is_name && !Contains(kKeywords, word)) {
      if (is_call ? !Contains(kFunctions, word) || (i > 0 && tokens[i - 1] == ".")
                  : !ColumnNamed(tokens[i], columns))
        return false;
    }
  }
  return true;
}

std::string ReplaceColumns(std::string_view text, const Names& columns, const Options& replacements,
                           Dialect dialect, Quoting quoting) {
  std::string sql;
  std::string previous;
  for (std::string_view rest = text; !rest.empty();) {
    const Token token = NextToken(rest, dialect, quoting);
    const std::string_view piece = rest.substr(0, token.length);
    rest.remove_prefix(piece.size());
    if (Lower(piece) == "select") return std::string(text);
    const bool is_code = token.kind != TokenKind::kComment && !Trim(piece).empty();
    const std::string next = Trim(rest.substr(0, rest.find_first_not_of(" \t\r\n") + 1));
    // Types, functions, tables and the fields of a composite can have a column's name too.
    const bool may_be_column = is_code && token.kind == TokenKind::kOther && previous != ":" &&
                               previous != "as" && previous != ")." && next != "(" && next != "." &&
                               next != "'";
    const auto column = may_be_column ? ColumnNamed(piece, columns) : std::nullopt;
    sql += Find(replacements, column.value_or("")).value_or(std::string(piece));
    if (is_code) previous = previous == ")" && piece == "." ? ")." : Lower(piece);
  }
  return sql;
}

}  // namespace tablesync::core
