// The values in the row events of MySQL's binary log. Any value can be skipped, and those of keys
// are turned into the text that PostgreSQL reads as the column's warehouse type.
#pragma once

#include <optional>

#include "core/byte_reader.h"
#include "core/text.h"

namespace tablesync::core {

// As a table map has it.
struct BinlogType {
  std::uint8_t code = 0;
  std::uint8_t first = 0, second = 0;  // its parameters, such as a precision and a scale
};

// These two return nothing for a type that they do not know.
std::optional<BinlogType> ReadBinlogType(std::uint8_t code, ByteReader& parameters);
// A string comes without its length.
std::optional<std::string_view> TakeBinlogValue(BinlogType type, ByteReader& row);

// Events have neither signs, labels nor character sets, so those come from information_schema.
class BinlogKeyColumn {
 public:
  // `position` counts from zero. `column_type` is such as "int(10) unsigned".
  BinlogKeyColumn(std::size_t position, std::string_view column_type, std::string character_set);

  [[nodiscard]] std::size_t position() const { return position_; }
  [[nodiscard]] bool IsSupported() const;
  // Nothing for a value that has no such text, such as a zero date.
  [[nodiscard]] std::optional<std::string> Text(BinlogType type, std::string_view value) const;

 private:
  [[nodiscard]] std::optional<std::string> StringText(BinlogType type,
                                                      std::string_view value) const;
  [[nodiscard]] std::optional<std::string> LabelText(std::uint64_t number) const;

  std::size_t position_;
  std::string name_;  // of its type
  bool is_unsigned_;
  bool has_two_digit_years_;
  std::string character_set_;
  Names labels_;
};

}  // namespace tablesync::core
