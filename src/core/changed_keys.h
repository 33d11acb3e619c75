// What a source's log says about the tables that a run watches: which keys were written, and where
// it cannot be trusted to say so.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

namespace tablesync::core {

// A place in a log. A later one is greater.
using LogOffset = std::uint64_t;

// A job has all changes before its position.
struct LogPosition {
  bool operator==(const LogPosition&) const = default;

  std::string log;  // differs if the offset might mean something else, as on another server
  LogOffset at = 0;
  std::string anchor;  // MySQL: the size and a digest of the event that ends there
};

// A key is the texts of its values in UTF-8, with this between them.
inline constexpr char kKeySeparator = '\0';

class ChangedKeys {
 public:
  static constexpr std::size_t kUsualBytes = std::size_t{48} << 20U;

  // When the keys take more than `most_bytes`, the table with the most is no longer trusted.
  explicit ChangedKeys(std::size_t tables, std::size_t most_bytes = kUsualBytes)
      : tables_(tables), most_bytes_(most_bytes) {}

  void Add(std::size_t table, std::string key, LogOffset at);
  void Distrust(std::size_t table, const std::string& why, LogOffset at);
  void DistrustAll(const std::string& why, LogOffset at);
  void ForgetBefore(LogOffset from);

  // Whether anything has been noted from there on.
  [[nodiscard]] bool HasAny(LogOffset from) const { return latest_ && *latest_ >= from; }
  // Why the keys from there on may not be all. Empty if they are.
  [[nodiscard]] std::string Doubt(std::size_t table, LogOffset from) const;
  // Each key once. Short ones come first, so that whole numbers are in the order of an index. They
  // last until this object is changed.
  std::vector<std::string_view> Since(std::size_t table, LogOffset from);

 private:
  struct Entry {
    std::string key;
    LogOffset at;
  };

  struct Table {
    std::deque<Entry> entries;
    std::size_t bytes = 0;
    std::string doubt;
    LogOffset doubt_at = 0;
  };

  void Compact(Table& table);
  void Recount(Table& table);

  std::vector<Table> tables_;
  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::optional<LogOffset> latest_;
};

}  // namespace tablesync::core
