// Small string helpers, and the rules for reading names, lists and keywords.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tablesync::core {

using Names = std::vector<std::string>;

std::string Trim(std::string_view text);
std::string Lower(std::string_view text);
std::string Join(const Names& parts, std::string_view separator = ", ");
Names Split(std::string_view text, char separator);
bool Contains(const Names& names, std::string_view name);
std::string ZeroPadded(std::uint64_t number, std::size_t digits);

// A name as messages show it.
std::string Quoted(std::string_view name);

// Reads `a, "b, c"`. Letter case is kept, because FindName decides what a name refers to.
Names ParseList(std::string_view text, std::string_view argument);
std::string FormatList(const Names& names);

// The exact match, or else the one name that differs only in letter case.
std::optional<std::size_t> FindName(const Names& names, std::string_view wanted);

// The position of `text` among `choices`, ignoring letter case and surrounding blanks.
std::size_t ParseKeyword(std::string_view text, const Names& choices, std::string_view argument);

// In lower case, beyond ASCII too.
std::string Folded(std::string_view text);

// Lets Folded and FindName handle the letters beyond ASCII, which only the server knows about.
void SetCaseFolder(std::string (*fold)(std::string_view));

}  // namespace tablesync::core
