// MySQL and MariaDB types and values, in PostgreSQL's terms.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tablesync::core {

// What the reader must know about a column besides its warehouse type.
enum class MySqlKind { kPlain, kNumber, kFloat, kDate, kTimestamp, kTime, kBit, kBinary, kLabel };

struct MySqlType {
  std::string warehouse_type;
  MySqlKind kind;
  int bits = 0;             // for kBit
  bool is_escaped = false;  // its character set has characters that the server cannot convert
  bool is_year = false;
  int most_bytes = 0;  // as declared, where the warehouse's type has no length
};

// `column_type` is as in information_schema.COLUMNS, such as "int(10) unsigned".
MySqlType MapMySqlType(std::string_view column_type);

// A BIT value, as `bits` zeros and ones, or as big-endian bytes.
std::string BitDigits(std::uint64_t value, int bits);
std::string BitBytes(std::uint64_t value, int bits);

// The server sends a question mark for a character that it cannot convert to UTF-8, and gives no
// warning. So a column whose character set has such characters is fetched with its own question
// marks escaped. Any that arrives then stands for a lost character.
bool AlwaysConverts(std::string_view character_set);
std::string EscapeSql(const std::string& column);
// Returns whether a character was lost, and so replaced.
bool Unescape(std::string_view escaped, std::string_view replacement, std::string& text);

// Replaces each \u0000 escape in JSON text. `replacement` is already escaped for JSON.
bool ReplaceJsonNul(std::string& json, std::string_view replacement);

}  // namespace tablesync::core
