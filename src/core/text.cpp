#include "core/text.h"

#include <algorithm>

#include "core/error.h"

namespace tablesync::core {
namespace {

constexpr std::string_view kBlanks = " \t\r\n\f\v";

std::string (*fold_case)(std::string_view) = Lower;

[[noreturn]] void RefuseList(std::string_view text, std::string_view argument, const char* why) {
  throw Error(sqlstate::kInvalidParameter,
              "invalid list for " + std::string(argument) + ": " + std::string(text),
              "Separate names with commas, as in 'order_id, \"Line No\"'.", why);
}

}  // namespace

std::string Trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return std::string(text.substr(first, text.find_last_not_of(kBlanks) - first + 1));
}

std::string Lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string Join(const Names& parts, std::string_view separator) {
  std::string joined;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) joined += separator;
    joined += parts[i];
  }
  return joined;
}

Names Split(std::string_view text, char separator) {
  Names parts(1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

bool Contains(const Names& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

std::string ZeroPadded(std::uint64_t number, std::size_t digits) {
  const std::string text = std::to_string(number);
  return std::string(digits - std::min(digits, text.size()), '0') + text;
}

std::string Quoted(std::string_view name) { return '"' + std::string(name) + '"'; }

Names ParseList(std::string_view text, std::string_view argument) {
  Names names;
  std::size_t at = text.find_first_not_of(kBlanks);
  while (at < text.size()) {
    std::string name;
    if (text[at] == '"') {
      for (++at;; ++at) {
        if (at == text.size()) RefuseList(text, argument, "A double quote is not closed.");
        if (text[at] == '"' && text.substr(++at, 1) != "\"") break;
        name += text[at];
      }
      at = text.find_first_not_of(kBlanks, at);
    } else {
      const std::size_t end = text.find_first_of(",\"", at);
      name = Trim(text.substr(at, end - at));
      if (name.empty()) RefuseList(text, argument, "A name is missing before a comma.");
      at = end;
    }
    names.push_back(name);
    if (at >= text.size()) break;
    if (text[at] != ',') RefuseList(text, argument, "Double quotes must enclose a whole name.");
    at = text.find_first_not_of(kBlanks, at + 1);
  }
  return names;
}

std::string FormatList(const Names& names) {
  Names parts;
  for (const std::string& name : names) {
    const bool plain = !name.empty() && name.find_first_of(",\"") == std::string::npos &&
                       name.find_first_of(kBlanks) == std::string::npos &&
                       !Contains({"none", "auto"}, Lower(name));
    std::string escaped;
    for (const char c : name) escaped.append(c == '"' ? 2 : 1, c);
    parts.push_back(plain ? name : Quoted(escaped));
  }
  return Join(parts);
}

std::optional<std::size_t> FindName(const Names& names, std::string_view wanted) {
  const auto exact = std::find(names.begin(), names.end(), wanted);
  if (exact != names.end()) return exact - names.begin();
  const std::string folded = fold_case(wanted);
  std::optional<std::size_t> found;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (fold_case(names[i]) != folded) continue;
    if (found) {
      throw Error(sqlstate::kAmbiguousColumn, "name " + Quoted(wanted) + " is ambiguous",
                  "Write it in the exact letter case.",
                  "It matches " + Quoted(names[*found]) + " and " + Quoted(names[i]) + ".");
    }
    found = i;
  }
  return found;
}

std::size_t ParseKeyword(std::string_view text, const Names& choices, std::string_view argument) {
  const auto found = std::find(choices.begin(), choices.end(), Lower(Trim(text)));
  if (found == choices.end()) {
    throw Error(sqlstate::kInvalidParameter,
                "invalid value for " + std::string(argument) + ": " + Quoted(text),
                "Use one of: " + Join(choices) + ".");
  }
  return found - choices.begin();
}

std::string Folded(std::string_view text) { return fold_case(text); }

void SetCaseFolder(std::string (*fold)(std::string_view)) { fold_case = fold; }

}  // namespace tablesync::core
