// Named arguments as text: the form in which definitions are given and stored.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "core/text.h"

namespace tablesync::core {

using Options = std::map<std::string, std::string>;

std::optional<std::string> Find(const Options& options, const std::string& name);
bool Flag(const Options& options, const std::string& name, bool otherwise);
Names List(const Options& options, const std::string& name);
std::optional<std::int64_t> Count(const Options& options, const std::string& name,
                                  std::int64_t least);

// `renames` has the new name for each old one. Other names stay.
Names Renamed(Names names, const Options& renames);

// The first choice is the default.
template <typename Enum>
Enum Keyword(const Options& options, const std::string& name, const Names& choices) {
  return static_cast<Enum>(ParseKeyword(Find(options, name).value_or(choices[0]), choices, name));
}

// `stored` with `changes` applied, and without the options that `reset` lists.
Options Altered(Options stored, const Options& changes, const Names& reset, const Names& known);

}  // namespace tablesync::core
