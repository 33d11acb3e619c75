#include "read/size_watch.h"

namespace tablesync::read {

SizeWatch::SizeWatch(const Context& context)
    : target_(context.target), stats_(context.stats), sizes_(target_) {}

void SizeWatch::Note(const pg::Row& row, target::RowSize size) {
  const auto [key, inline_bytes] = size;
  if (key > longest_key_) {
    longest_key_ = key;
    stats_.oversized = "The longest key has " + std::to_string(key) +
                       " bytes, and an index takes about 2,700: " + KeyOf(row) + ".";
    stats_.oversized_hint =
        "Give the job a shorter key, or leave the row out with filter. A mirror also works with "
        "key => 'none'.";
  } else if (inline_bytes > widest_row_ && longest_key_ == target::RowSize::kLongKey) {
    widest_row_ = inline_bytes;
    stats_.oversized =
        "Short values must all fit into one page." +
        (target_.key_width == 0 ? "" : " The widest row has key " + KeyOf(row) + ".");
    stats_.oversized_hint =
        "Leave columns out with except_columns, or split them over two jobs with columns.";
  }
}

std::string SizeWatch::KeyOf(const pg::Row& row) const {
  constexpr int kShownBytes = 200;
  return pg::Abridge(pg::DescribeKey(target_.KeyNames(), target_.Types(), row), kShownBytes);
}

}  // namespace tablesync::read
