// Takes the changed keys out of the messages of pgoutput, in version 1 of its protocol and with
// values as text. All changes of a transaction are noted at the offset of its commit.
#pragma once

#include <map>

#include "core/byte_reader.h"
#include "core/changed_keys.h"
#include "core/text.h"

namespace tablesync::core {

struct PublishedTable {
  std::vector<std::uint32_t> relations;  // the table and its partitions
  Names key;
};

class PgOutputParser {
 public:
  // A table's position in `tables` is its number in `keys`.
  PgOutputParser(std::vector<PublishedTable> tables, ChangedKeys& keys);

  struct Commit {
    LogOffset at;
    std::uint32_t xid;
  };

  // Returns the commit of a transaction that this message begins.
  std::optional<Commit> Parse(std::string_view message);

 private:
  struct Watch {
    std::size_t table;
    std::vector<std::size_t> key;  // positions in a row; none if its changes do not show the key
  };

  struct Value {
    char kind;  // null, unchanged or text
    std::string_view text;
  };
  using Row = std::vector<Value>;

  void ParseRelation(ByteReader& reader);
  void ParseChange(char kind, ByteReader& reader);
  static void ParseRow(ByteReader& reader, Row& row);
  void AddKey(const Watch& watch, const Row& row, const Row& otherwise);

  std::vector<PublishedTable> tables_;
  ChangedKeys& keys_;
  std::map<std::uint32_t, std::vector<Watch>> watches_;  // by relation
  LogOffset commit_ = 0;
  Row old_, new_;
};

}  // namespace tablesync::core
