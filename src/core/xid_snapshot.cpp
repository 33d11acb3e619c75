#include "core/xid_snapshot.h"

namespace tablesync::core {
namespace {

std::set<std::string> WordsOf(const std::string& list) {
  const Names words = Split(list, ' ');
  std::set<std::string> distinct(words.begin(), words.end());
  distinct.erase("");
  return distinct;
}

}  // namespace

XidSnapshot XidSnapshot::Parse(const std::string& oldest_running, const std::string& next,
                               const std::string& running) {
  XidSnapshot snapshot{.oldest_running = std::stoll(oldest_running), .next = std::stoll(next)};
  for (const std::string& id : WordsOf(running)) snapshot.running.insert(std::stoll(id));
  return snapshot;
}

std::string XidSnapshot::RunningText() const {
  Names ids;
  for (const std::int64_t id : running) ids.push_back(std::to_string(id));
  return Join(ids, " ");
}

bool XidSnapshot::Sees(std::uint32_t xid) const {
  const auto distance = static_cast<std::int32_t>(xid - static_cast<std::uint32_t>(next));
  return distance < 0 && !running.contains(next + distance);
}

// A subtransaction's id is higher than its parent's, and so needs no list.
std::int64_t XidSnapshot::LowestNewIn(const XidSnapshot& later) const {
  if (!running.contains(oldest_running)) return oldest_running;
  for (const std::int64_t id : running) {
    if (!later.running.contains(id)) return id;
  }
  return next;
}

std::optional<Names> AddedParts(const std::string& before, const std::string& now) {
  std::set<std::string> added = WordsOf(now);
  for (const std::string& part : WordsOf(before)) {
    if (added.erase(part) == 0) return std::nullopt;
  }
  Names oids;
  for (const std::string& part : added) oids.push_back(part.substr(0, part.find(':')));
  return oids;
}

}  // namespace tablesync::core
