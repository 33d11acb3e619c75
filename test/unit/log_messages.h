// Builds the events of a binary log and the messages of pgoutput, for unit tests and for fuzzing.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "core/text.h"

namespace tablesync::core {

inline std::string Little(std::uint64_t number, std::size_t length) {
  std::string bytes;
  for (; bytes.size() < length; number >>= 8U) bytes += static_cast<char>(number & 0xffU);
  return bytes;
}

inline std::string Big(std::uint64_t number, std::size_t length) {
  std::string bytes = Little(number, length);
  std::reverse(bytes.begin(), bytes.end());
  return bytes;
}

inline std::string Counted(const std::string& bytes) {
  return (bytes.size() < 251 ? Little(bytes.size(), 1) : "\xfc" + Little(bytes.size(), 2)) + bytes;
}

inline std::string Event(int type, const std::string& body, std::uint32_t end) {
  return Little(1700000000, 4) + Little(type, 1) + Little(1, 4) + Little(19 + body.size(), 4) +
         Little(end, 4) + Little(0, 2) + body;
}

// Gives the id 7 to a table of database d.
inline std::string TableMap(const std::string& table, const std::string& codes,
                            const std::string& parameters) {
  return Little(7, 6) + Little(1, 2) + Counted("d") + '\0' + Counted(table) + '\0' +
         Counted(codes) + Counted(parameters) + Little(0, (codes.size() + 7) / 8);
}

// `rows` begins with the bitmaps of the columns. Version 2 gets extra data, as a partition has.
inline std::string Rows(int type, std::size_t columns, const std::string& rows) {
  const std::string extra = type >= 30 ? Little(5, 2) + Little(1, 1) + Little(3, 2) : "";
  return Little(7, 6) + Little(1, 2) + extra +
         (columns < 251 ? Little(columns, 1) : "\xfc" + Little(columns, 2)) + rows;
}

inline std::string Relation(std::uint32_t id, const Names& columns, const Names& identity) {
  std::string message =
      "R" + Big(id, 4) + "public" + '\0' + "t" + '\0' + "d" + Big(columns.size(), 2);
  for (const std::string& name : columns)
    message += Big(Contains(identity, name) ? 1 : 0, 1) + name + '\0' + Big(25, 4) + Big(~0U, 4);
  return message;
}

}  // namespace tablesync::core
