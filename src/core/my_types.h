// MySQL and MariaDB types and values, in PostgreSQL's terms.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace tablesync::core {

// What the reader must know about a column besides its warehouse type.
enum class MyKind { kPlain, kNumber, kFloat, kDate, kTimestamp, kTime, kBit, kBinary, kLabel };

struct MyType {
  std::string warehouse_type;
  MyKind kind;
  int bits = 0;  // for kBit
};

// `column_type` is as in information_schema.COLUMNS, such as "int(10) unsigned".
MyType MapMyType(std::string_view column_type);

// Reads YYYY-MM-DD[ HH:MM:SS[.ffffff]] as UTC. Gives nothing for zero and partial dates, and for
// days that the month lacks.
std::optional<std::chrono::sys_time<std::chrono::microseconds>> ParseMyDateTime(
    std::string_view text);

// The last `bits` bits of a big-endian BIT value, as zeros and ones.
std::string BitDigits(std::string_view bytes, int bits);

// Replaces each \u0000 escape in JSON text. `replacement` is already escaped for JSON.
bool ReplaceJsonNul(std::string& json, std::string_view replacement);

}  // namespace tablesync::core
