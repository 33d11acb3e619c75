#include "core/changed_keys.h"

#include <algorithm>

namespace tablesync::core {
namespace {

std::size_t BytesOf(const std::string& key) {
  constexpr std::size_t kInline = 15;
  constexpr std::size_t kAllocation = 24;
  return sizeof(std::string) + sizeof(LogOffset) +
         (key.size() > kInline ? key.capacity() + kAllocation : 0);
}

}  // namespace

void ChangedKeys::Add(std::size_t table, std::string key, LogOffset at) {
  latest_ = std::max(latest_.value_or(0), at);
  Table& changed = tables_[table];
  // A job that would need this key meets the doubt too, and so compares all rows.
  if (!changed.doubt.empty() && at <= changed.doubt_at) return;
  changed.bytes += BytesOf(key);
  bytes_ += BytesOf(key);
  changed.entries.push_back({.key = std::move(key), .at = at});
  if (bytes_ <= most_bytes_) return;

  for (Table& each : tables_) Compact(each);
  // With less room than this, the next compaction would come too soon.
  while (bytes_ > most_bytes_ / 4 * 3) {
    const auto largest =
        std::max_element(tables_.begin(), tables_.end(),
                         [](const Table& a, const Table& b) { return a.bytes < b.bytes; });
    Distrust(largest - tables_.begin(), "too many of its rows changed", *latest_);
  }
}

void ChangedKeys::Distrust(std::size_t table, const std::string& why, LogOffset at) {
  latest_ = std::max(latest_.value_or(0), at);
  Table& doubted = tables_[table];
  doubted.doubt = why;
  doubted.doubt_at = std::max(doubted.doubt_at, at);
  std::erase_if(doubted.entries, [&](const Entry& entry) { return entry.at <= at; });
  Recount(doubted);
}

void ChangedKeys::DistrustAll(const std::string& why, LogOffset at) {
  for (std::size_t table = 0; table < tables_.size(); ++table) Distrust(table, why, at);
}

void ChangedKeys::ForgetBefore(LogOffset from) {
  for (Table& table : tables_) {
    std::erase_if(table.entries, [&](const Entry& entry) { return entry.at < from; });
    table.entries.shrink_to_fit();
    Recount(table);
  }
}

std::string ChangedKeys::Doubt(std::size_t table, LogOffset from) const {
  return tables_[table].doubt_at >= from ? tables_[table].doubt : "";
}

std::vector<std::string_view> ChangedKeys::Since(std::size_t table, LogOffset from) {
  Compact(tables_[table]);
  std::vector<std::string_view> keys;
  for (const Entry& entry : tables_[table].entries) {
    if (entry.at >= from) keys.emplace_back(entry.key);
  }
  return keys;
}

// Leaves the last mention of each key.
void ChangedKeys::Compact(Table& table) {
  std::deque<Entry>& entries = table.entries;
  const auto precedes = [](const Entry& a, const Entry& b) {
    if (a.key.size() != b.key.size()) return a.key.size() < b.key.size();
    const int order = a.key.compare(b.key);
    return order != 0 ? order < 0 : a.at > b.at;
  };
  // A log mostly has long runs in order, on which std::sort is at its slowest.
  std::stable_sort(std::is_sorted_until(entries.begin(), entries.end(), precedes), entries.end(),
                   precedes);
  std::inplace_merge(entries.begin(),
                     std::is_sorted_until(entries.begin(), entries.end(), precedes), entries.end(),
                     precedes);
  entries.erase(std::unique(entries.begin(), entries.end(),
                            [](const Entry& a, const Entry& b) { return a.key == b.key; }),
                entries.end());
  Recount(table);
}

void ChangedKeys::Recount(Table& table) {
  bytes_ -= table.bytes;
  table.bytes = 0;
  for (const Entry& entry : table.entries) table.bytes += BytesOf(entry.key);
  bytes_ += table.bytes;
}

}  // namespace tablesync::core
