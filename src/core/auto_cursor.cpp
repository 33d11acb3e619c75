#include "core/auto_cursor.h"

#include <regex>

#include "core/text.h"

namespace tablesync::core {

bool NamesRowChange(std::string_view column) {
  std::string letters = Lower(column);
  std::erase_if(letters,
                [](char c) { return std::string_view("_- $.").find(c) != std::string::npos; });
  const std::string filler =
      "(last|latest|row|record|rec|sys|system|db|when|at|on|date|time|stamp|ts|dt|dtm|dttm|utc|gmt)"
      "*";
  static const std::regex pattern(filler + "(updated?|modified|modify|modification|modif)" +
                                  filler);
  return std::regex_match(letters, pattern);
}

}  // namespace tablesync::core
