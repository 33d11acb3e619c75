// Reads the fields of a binary message, and never past its end.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/error.h"

namespace tablesync::core {

class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  [[noreturn]] static void Refuse() {
    throw Error(sqlstate::kProtocolViolation, "a message of the source is malformed");
  }

  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view Take(std::uint64_t length) {
    if (length > rest_.size()) Refuse();
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return taken;
  }

  std::uint8_t Byte() { return static_cast<std::uint8_t>(Take(1)[0]); }

  // Unsigned numbers of up to eight bytes.
  std::uint64_t BigEndian(std::size_t length) {
    std::uint64_t number = 0;
    for (const char byte : Take(length)) number = number << 8U | static_cast<std::uint8_t>(byte);
    return number;
  }

  std::uint64_t LittleEndian(std::size_t length) {
    const std::string_view bytes = Take(length);
    std::uint64_t number = 0;
    for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte)
      number = number << 8U | static_cast<std::uint8_t>(*byte);
    return number;
  }

  // Up to a NUL, which is skipped.
  std::string_view Terminated() {
    const std::string_view text = Take(rest_.find('\0'));
    Take(1);
    return text;
  }

 private:
  std::string_view rest_;
};

}  // namespace tablesync::core
