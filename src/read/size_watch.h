// The server's errors for a row or a key that is too big do not say which it is. This notes the
// likeliest one as the rows go by.
#pragma once

#include "read/context.h"
#include "target/row_size.h"

namespace tablesync::read {

class SizeWatch {
 public:
  explicit SizeWatch(const Context& context);

  // `row` is in the target's layout.
  void Observe(const pg::Row& row) {
    if (const target::RowSize size = sizes_.Of(row); size.MayBeTooBig()) Note(row, size);
  }

 private:
  void Note(const pg::Row& row, target::RowSize size);
  [[nodiscard]] std::string KeyOf(const pg::Row& row) const;

  const Target& target_;
  source::ReadStats& stats_;
  target::RowSizes sizes_;
  std::size_t longest_key_ = target::RowSize::kLongKey;
  std::size_t widest_row_ = target::RowSize::kWideRow;
};

}  // namespace tablesync::read
