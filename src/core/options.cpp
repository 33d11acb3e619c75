#include "core/options.h"

#include "core/error.h"

namespace tablesync::core {

std::optional<std::string> Find(const Options& options, const std::string& name) {
  const auto found = options.find(name);
  if (found == options.end()) return std::nullopt;
  return found->second;
}

bool Flag(const Options& options, const std::string& name, bool otherwise) {
  const auto text = Find(options, name);
  return text ? *text == "true" : otherwise;
}

Names List(const Options& options, const std::string& name) {
  const auto text = Find(options, name);
  if (!text) return {};
  Names names = ParseList(*text, name);
  if (names.empty()) {
    throw Error(sqlstate::kInvalidParameter, name + " is empty",
                "Give at least one name, or leave the argument out.");
  }
  return names;
}

std::optional<std::int64_t> Count(const Options& options, const std::string& name,
                                  std::int64_t least) {
  const auto text = Find(options, name);
  if (!text) return std::nullopt;
  const std::int64_t count = std::stoll(*text);
  if (count < least) {
    throw Error(sqlstate::kInvalidParameter, "invalid value for " + name + ": " + *text,
                "Use " + std::to_string(least) + " or more.");
  }
  return count;
}

Names Renamed(Names names, const Options& renames) {
  for (std::string& name : names) name = Find(renames, name).value_or(name);
  return names;
}

Options Altered(Options stored, const Options& changes, const Names& reset, const Names& known) {
  for (const std::string& typed : reset) {
    const std::string& name = known[ParseKeyword(typed, known, "reset")];
    if (changes.contains(name)) {
      throw Error(sqlstate::kInvalidParameter, name + " is both given and reset",
                  "Do one or the other.");
    }
    stored.erase(name);
  }
  for (const auto& [name, value] : changes) stored[name] = value;
  return stored;
}

}  // namespace tablesync::core
