// The server's errors for a row or a key that is too big do not say which it is. This notes the
// likeliest one as the rows go by.
#pragma once

#include "read/context.h"

namespace tablesync::read {

class SizeWatch {
 public:
  explicit SizeWatch(const Context& context);

  // `row` is in the target's layout.
  void Observe(const pg::Row& row) {
    if (!watched_.empty()) Measure(row);
  }

 private:
  void Measure(const pg::Row& row);
  [[nodiscard]] std::string KeyOf(const pg::Row& row) const;

  const Target& target_;
  source::ReadStats& stats_;
  std::vector<std::pair<std::size_t, int16>> watched_;  // positions, with the length of their type
  std::size_t longest_key_, widest_row_;
};

}  // namespace tablesync::read
