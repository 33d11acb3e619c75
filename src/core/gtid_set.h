// MySQL's global transaction ids.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace tablesync::core {

struct Gtid {
  std::string origin;  // the server's UUID in lower-case digits without dashes, and then any `:tag`
  std::uint64_t number = 0;
};

class GtidSet {
 public:
  // As @@gtid_executed has it, such as `UUID:1-5:8:tag:1-2, UUID:1`.
  explicit GtidSet(std::string_view text = {});

  [[nodiscard]] bool Contains(const Gtid& gtid) const;

 private:
  // For each origin, the first number of each range by its last.
  std::map<std::string, std::map<std::uint64_t, std::uint64_t>> ranges_;
};

}  // namespace tablesync::core
