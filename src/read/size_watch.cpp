#include "read/size_watch.h"

namespace tablesync::read {
namespace {

// Somewhat below the limits, which count headers and padding too.
constexpr std::size_t kLongKey = 2500;
constexpr std::size_t kWideRow = 7000;
// A longer value can be stored outside the row.
constexpr std::size_t kLongestInline = 24;

}  // namespace

SizeWatch::SizeWatch(const Context& context)
    : target_(context.target),
      stats_(context.stats),
      longest_key_(kLongKey),
      widest_row_(kWideRow) {
  const bool may_be_wide = target_.columns.size() * kLongestInline > kWideRow;
  for (std::size_t i = 0; i < (may_be_wide ? target_.columns.size() : target_.key_width); ++i) {
    const int16 length = pg::Call(get_typlen, target_.columns[i].type.oid);
    if (may_be_wide || length == -1) watched_.emplace_back(i, length);
  }
}

void SizeWatch::Measure(const pg::Row& row) {
  std::size_t key = 0;
  std::size_t inline_bytes = 0;
  for (const auto& [position, length] : watched_) {
    if (row.nulls[position]) continue;
    const std::size_t size = length == -1 ? toast_raw_datum_size(row.values[position]) : length;
    if (position < target_.key_width) key += size;
    inline_bytes += length == -1 ? std::min(size, kLongestInline) : size;
  }
  if (key > longest_key_) {
    longest_key_ = key;
    stats_.oversized = "The longest key has " + std::to_string(key) +
                       " bytes, and an index takes about 2,700: " + KeyOf(row) + ".";
    stats_.oversized_hint =
        "Give the job a shorter key, or leave the row out with filter. A mirror also works with "
        "key => 'none'.";
  } else if (inline_bytes > widest_row_ && longest_key_ == kLongKey) {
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
  core::Names names;
  for (std::size_t i = 0; i < target_.key_width; ++i) names.push_back(target_.columns[i].name);
  const std::string key = pg::DescribeKey(names, target_.Types(), row);
  const int length = pg_mbcliplen(key.c_str(), static_cast<int>(key.size()), kShownBytes);
  return key.substr(0, length) + (key.size() > kShownBytes ? "..." : "");
}

}  // namespace tablesync::read
