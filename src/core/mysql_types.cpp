#include "core/mysql_types.h"

#include <algorithm>
#include <charconv>

#include "core/text.h"

namespace tablesync::core {
namespace {

int LeadingNumber(std::string_view text) {
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::optional<std::string> IntegerType(const std::string& name, bool is_unsigned) {
  if (name == "tinyint" || name == "year") return "smallint";
  if (name == "smallint") return is_unsigned ? "integer" : "smallint";
  if (name == "mediumint") return "integer";
  if (name == "int") return is_unsigned ? "bigint" : "integer";
  if (name == "bigint") return is_unsigned ? "numeric(20,0)" : "bigint";
  return std::nullopt;
}

bool HoldsBytes(const std::string& name) {
  return name.ends_with("blob") || name.ends_with("binary") || name.starts_with("geom") ||
         name.ends_with("point") || name.ends_with("linestring") || name.ends_with("polygon") ||
         name == "vector";
}

}  // namespace

MySqlType MapMySqlType(std::string_view column_type) {
  const std::string type = Lower(column_type);
  const std::size_t name_end = std::min(type.find_first_of("( "), type.size());
  const std::string name = type.substr(0, name_end);
  const std::string size =
      type[name_end] == '(' ? type.substr(name_end + 1, type.find(')') - name_end - 1) : "";
  const int length = LeadingNumber(size);

  if (const auto integer = IntegerType(name, type.find(" unsigned") != std::string::npos)) {
    return {.warehouse_type = *integer, .kind = MySqlKind::kNumber, .is_year = name == "year"};
  }
  if (name == "decimal") {
    return {size.empty() ? "numeric" : "numeric(" + size + ")", MySqlKind::kNumber};
  }
  if (name == "float") return {"real", MySqlKind::kFloat};
  if (name == "double") return {"double precision", MySqlKind::kFloat};
  if (name == "bit") return {"bit(" + std::to_string(length) + ")", MySqlKind::kBit, length};
  if ((name == "char" || name == "varchar") && length > 0) {
    return {"varchar(" + std::to_string(length) + ")", MySqlKind::kPlain};
  }
  if (name == "enum" || name == "set") {
    return {
        .warehouse_type = "text",
        .kind = MySqlKind::kLabel,
        .most_bytes = name == "set" ? static_cast<int>(type.size()) : 0};  // with all of its labels
  }
  if (HoldsBytes(name))
    return {.warehouse_type = "bytea", .kind = MySqlKind::kBinary, .most_bytes = length};
  if (name == "date") return {"date", MySqlKind::kDate};
  if (name == "datetime") return {"timestamp", MySqlKind::kDate};
  if (name == "timestamp") return {"timestamptz", MySqlKind::kTimestamp};
  if (name == "time") return {"interval", MySqlKind::kTime};
  if (name == "json") return {"jsonb", MySqlKind::kPlain};
  if (name == "uuid") return {"uuid", MySqlKind::kPlain};
  if (name == "inet4" || name == "inet6") return {"inet", MySqlKind::kPlain};
  return {"text", MySqlKind::kPlain};
}

std::string BitDigits(std::uint64_t value, int bits) {
  std::string digits(bits, '0');
  for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit, value >>= 1U) {
    if ((value & 1U) != 0) *digit = '1';
  }
  return digits;
}

std::string BitBytes(std::uint64_t value, int bits) {
  std::string bytes((bits + 7) / 8, '\0');
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte, value >>= 8U) {
    *byte = static_cast<char>(value & 0xffU);
  }
  return bytes;
}

bool AlwaysConverts(std::string_view character_set) {
  return character_set.starts_with("utf") || character_set == "latin1" || character_set == "binary";
}

std::string EscapeSql(const std::string& column) {
  return "REPLACE(REPLACE(" + column + ", '!', '!!'), '?', '!q')";
}

bool Unescape(std::string_view escaped, std::string_view replacement, std::string& text) {
  bool has_lost = false;
  text.clear();
  for (std::size_t at = 0; at < escaped.size(); ++at) {
    if (escaped[at] == '?') {
      text += replacement;
      has_lost = true;
    } else if (escaped[at] == '!' && at + 1 < escaped.size()) {
      text += escaped[++at] == 'q' ? '?' : '!';
    } else {
      text += escaped[at];
    }
  }
  return has_lost;
}

bool ReplaceJsonNul(std::string& json, std::string_view replacement) {
  constexpr std::string_view kNul = "\\u0000";
  if (json.find(kNul) == std::string::npos) return false;
  std::string result;
  bool replaced = false;
  for (std::size_t at = 0; at < json.size();) {
    if (json.compare(at, kNul.size(), kNul) == 0) {
      result += replacement;
      at += kNul.size();
      replaced = true;
    } else {
      const std::size_t length = json[at] == '\\' ? 2 : 1;
      result.append(json, at, length);
      at += length;
    }
  }
  json = std::move(result);
  return replaced;
}

}  // namespace tablesync::core
