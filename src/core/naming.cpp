#include "core/naming.h"

#include <algorithm>
#include <cctype>

namespace tablesync::core {
namespace {

enum class CharacterKind { kUpper, kLower, kDigit, kUnderscore, kSeparator };

CharacterKind KindOf(const std::string& character) {
  const auto first = static_cast<unsigned char>(character[0]);
  if (character == "_") return CharacterKind::kUnderscore;
  if (std::isdigit(first) != 0) return CharacterKind::kDigit;
  if (first < 0x80 && std::isalpha(first) == 0) return CharacterKind::kSeparator;
  return Folded(character) == character ? CharacterKind::kLower : CharacterKind::kUpper;
}

std::string SnakeCase(const Names& characters) {
  std::vector<CharacterKind> kinds(characters.size() + 2,
                                   CharacterKind::kSeparator);  // two more, to look ahead
  std::transform(characters.begin(), characters.end(), kinds.begin(), KindOf);
  std::string name;
  for (std::size_t i = 0; i < characters.size(); ++i) {
    if (kinds[i] == CharacterKind::kSeparator) continue;
    const CharacterKind before = i == 0 ? CharacterKind::kUnderscore : kinds[i - 1];
    // The last capital of HTTPServer starts a word, but not that of the plural UserIDs.
    const bool has_own_word = kinds[i + 1] == CharacterKind::kLower &&
                              (characters[i + 1] != "s" || kinds[i + 2] == CharacterKind::kLower);
    const bool starts_word =
        before == CharacterKind::kSeparator ||
        (kinds[i] == CharacterKind::kUpper && (before != CharacterKind::kUpper || has_own_word));
    if (starts_word && kinds[i] != CharacterKind::kUnderscore && !name.empty() &&
        !name.ends_with('_'))
      name += '_';
    name += Folded(characters[i]);
  }
  return name.empty() ? Join(characters, "") : name;
}

}  // namespace

std::string ApplyNaming(Naming naming, const Names& characters) {
  if (naming == Naming::kSnakeCase) return SnakeCase(characters);
  return naming == Naming::kLower ? Folded(Join(characters, "")) : Join(characters, "");
}

std::string AvoidSystemColumn(const std::string& name) {
  static const Names system_columns{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"};
  return Contains(system_columns, name) ? name + "_" : name;
}

}  // namespace tablesync::core
