#include "core/name_pattern.h"

#include <algorithm>

#include "core/error.h"

namespace tablesync::core {
namespace {

bool Matches(const Names& pieces, std::string_view name) {
  if (!name.starts_with(pieces.front())) return false;
  name.remove_prefix(pieces.front().size());
  for (std::size_t i = 1; i + 1 < pieces.size(); ++i) {
    const std::size_t at = name.find(pieces[i]);
    if (at == std::string_view::npos) return false;
    name.remove_prefix(at + pieces[i].size());
  }
  return name.ends_with(pieces.back());
}

[[noreturn]] void Refuse(std::string_view text, std::string_view argument, const char* why) {
  throw Error(sqlstate::kInvalidParameter,
              "invalid list for " + std::string(argument) + ": " + std::string(text),
              R"(Separate names with commas, as in 'orders, audit_*, "Order Lines"'.)", why);
}

}  // namespace

NamePattern::NamePattern(std::string_view text) {
  const std::string trimmed = Trim(text);
  bool is_quoted = false;
  for (std::size_t at = 0; at < trimmed.size(); ++at) {
    if (is_quoted && trimmed.compare(at, 2, R"("")") == 0) {
      pieces_.back() += trimmed[at++];
    } else if (trimmed[at] == '"') {
      is_quoted = !is_quoted;
    } else if (trimmed[at] == '*' && !is_quoted) {
      pieces_.emplace_back();
    } else {
      pieces_.back() += trimmed[at];
    }
  }
}

Names NamePattern::Select(const Names& names) const {
  if (!HasWildcard()) {
    const auto found = FindName(names, pieces_[0]);
    return found ? Names{names[*found]} : Names();
  }
  Names folded(pieces_.size());
  std::transform(pieces_.begin(), pieces_.end(), folded.begin(), Folded);
  Names selected = names;
  std::erase_if(selected, [&](const std::string& name) { return !Matches(folded, Folded(name)); });
  return selected;
}

Names SplitOutsideQuotes(std::string_view text, char separator, std::string_view argument) {
  Names parts(1);
  bool is_quoted = false;
  for (const char c : text) {
    if (c == '"') is_quoted = !is_quoted;
    if (c == separator && !is_quoted) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  if (is_quoted) Refuse(text, argument, "A double quote is not closed.");
  for (std::string& part : parts) part = Trim(part);
  if (parts.back().empty()) parts.pop_back();
  if (Contains(parts, "")) Refuse(text, argument, "A name is missing.");
  return parts;
}

std::vector<NamePattern> ParsePatterns(std::string_view list, std::string_view argument) {
  const Names parts = SplitOutsideQuotes(list, ',', argument);
  return {parts.begin(), parts.end()};
}

ColumnPattern::ColumnPattern(std::string_view text, std::string_view argument) {
  const Names parts = SplitOutsideQuotes(text, '.', argument);
  if (parts.empty() || parts.size() > 2) Refuse(text, argument, "Write column, or table.column.");
  if (parts.size() == 2) table.emplace(parts[0]);
  column = NamePattern(parts.back());
}

}  // namespace tablesync::core
