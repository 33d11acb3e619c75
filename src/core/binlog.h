// Takes the changed keys out of the events of MySQL's and MariaDB's binary log. Whatever it does
// not know makes it distrust the tables that could be affected.
//
// An event's offset has the number of its file above its position in that file.
#pragma once

#include <map>

#include "core/binlog_values.h"
#include "core/changed_keys.h"
#include "core/dialect.h"
#include "core/gtid_set.h"

namespace tablesync::core {

inline constexpr unsigned kBinlogPositionBits = 40;

// `file` is such as binlog.000012.
LogOffset BinlogOffset(std::string_view file, std::uint64_t position);

struct BinlogWatch {
  std::size_t table = 0;  // in ChangedKeys
  QualifiedName name;
  std::size_t column_count = 0;
  std::vector<BinlogKeyColumn> key;
  // If either is set, `name` is an ancestor of `table` by foreign keys, and `key` is what those
  // refer to.
  bool cascades_deletes = false;
  bool cascades_updates = false;
  bool is_versioned = false;  // the ancestor's deletes are logged as updates that end a version
};

struct BinlogEvent {
  LogOffset start = 0;
  LogOffset end = 0;         // zero for one that tells no position, such as a heartbeat
  std::uint64_t digest = 0;  // zero for those that are always within a transaction
  bool begins_transaction = false;
  bool is_in_transaction = false;
  std::optional<Gtid> gtid;  // MySQL's
  LogOffset checkpoint = 0;  // MariaDB's: all transactions before this have committed
};

class BinlogParser {
 public:
  // `has_checksums` is for the events before the first description of the format.
  BinlogParser(std::vector<BinlogWatch> watches, ChangedKeys& keys, bool has_checksums);

  BinlogEvent Parse(std::string_view event);

 private:
  struct MappedTable {
    std::vector<const BinlogWatch*> watches;
    std::vector<BinlogType> types;  // none if one is unknown
  };

  // Of one row before or after a change. A column may be left out, which is not the same as NULL.
  struct Image {
    std::string_view has_column;
    std::vector<std::optional<std::string_view>> values;
  };

  enum class Change { kInsert, kUpdate, kDelete };

  void ParseBody(std::uint8_t type, ByteReader body, BinlogEvent& event);
  void ParseQuery(ByteReader body);
  void ParseTableMap(ByteReader body);
  void ParseRows(Change change, bool has_extra_data, ByteReader body);
  void AddKeys(const BinlogWatch& watch, Change change, const MappedTable& table);
  const MappedTable* TableOf(ByteReader& body);
  void Distrust(const MappedTable* table, const std::string& why);

  std::vector<BinlogWatch> watches_;
  std::multimap<std::string, const BinlogWatch*> by_name_;
  ChangedKeys& keys_;
  bool has_checksums_;
  std::map<std::uint64_t, MappedTable> tables_;  // of the present transaction, by id
  LogOffset next_ = 0;                           // where the last event ended
  LogOffset at_ = 0;                             // where the present one starts
  Image before_, after_;
};

}  // namespace tablesync::core
