#include "core/pgoutput.h"

#include <algorithm>

namespace tablesync::core {
namespace {

constexpr const char* kHiddenKey = "its replica identity did not have the key";

}  // namespace

PgOutputParser::PgOutputParser(std::vector<PublishedTable> tables, ChangedKeys& keys)
    : tables_(std::move(tables)), keys_(keys) {
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    for (const std::uint32_t relation : tables_[table].relations)
      watches_[relation].push_back({.table = table});
  }
}

std::optional<PgOutputParser::Commit> PgOutputParser::Parse(std::string_view message) {
  ByteReader reader(message);
  switch (const auto kind = static_cast<char>(reader.Byte())) {
    case 'B':
      commit_ = reader.BigEndian(8);
      reader.Take(8);  // its time
      return Commit{.at = commit_, .xid = static_cast<std::uint32_t>(reader.BigEndian(4))};
    case 'R':
      ParseRelation(reader);
      break;
    case 'I':
    case 'U':
    case 'D':
      ParseChange(kind, reader);
      break;
    case 'T':
      reader.Take(5);  // the number of relations, and options
      while (!reader.rest().empty()) {
        const auto found = watches_.find(reader.BigEndian(4));
        if (found == watches_.end()) continue;
        for (const Watch& watch : found->second)
          keys_.Distrust(watch.table, "it was truncated", commit_);
      }
      break;
    case 'C':  // a commit, an origin, a type
    case 'O':
    case 'Y':
      break;
    default:
      keys_.DistrustAll("the source sent a message of an unknown kind", commit_);
  }
  return std::nullopt;
}

void PgOutputParser::ParseRelation(ByteReader& reader) {
  const auto found = watches_.find(reader.BigEndian(4));
  if (found == watches_.end()) return;
  reader.Terminated();  // its schema and name
  reader.Terminated();
  reader.Byte();  // the kind of its replica identity
  // An update shows the old key only if a column of the replica identity has changed.
  Names identity;
  for (std::uint64_t columns = reader.BigEndian(2); columns > 0; --columns) {
    const bool is_in_identity = (reader.Byte() & 1U) != 0;
    const std::string_view name = reader.Terminated();
    identity.emplace_back(is_in_identity ? name : "");
    reader.Take(8);  // its type
  }
  for (Watch& watch : found->second) {
    watch.key.clear();
    const Names& key = tables_[watch.table].key;
    if (!std::all_of(key.begin(), key.end(),
                     [&](const std::string& name) { return Contains(identity, name); }))
      continue;
    for (const std::string& name : key)
      watch.key.push_back(std::find(identity.begin(), identity.end(), name) - identity.begin());
  }
}

void PgOutputParser::ParseChange(char kind, ByteReader& reader) {
  const auto found = watches_.find(reader.BigEndian(4));
  if (found == watches_.end()) return;
  old_.clear();
  new_.clear();
  while (!reader.rest().empty()) {
    const bool is_new = reader.Byte() == 'N';
    ParseRow(reader, is_new ? new_ : old_);
  }
  for (const Watch& watch : found->second) {
    if (kind == 'D' || !old_.empty()) AddKey(watch, old_, old_);
    if (kind != 'D') AddKey(watch, new_, old_);
  }
}

void PgOutputParser::ParseRow(ByteReader& reader, Row& row) {
  for (std::uint64_t columns = reader.BigEndian(2); columns > 0; --columns) {
    const auto kind = static_cast<char>(reader.Byte());
    if (kind != 'n' && kind != 'u' && kind != 't') ByteReader::Refuse();
    row.push_back({.kind = kind,
                   .text = kind == 't' ? reader.Take(reader.BigEndian(4)) : std::string_view()});
  }
}

// A value that is stored outside its row, and has not changed, is only in the old row.
void PgOutputParser::AddKey(const Watch& watch, const Row& row, const Row& otherwise) {
  std::string key;
  bool is_whole = !watch.key.empty();
  for (const std::size_t column : watch.key) {
    const Row& from = column < row.size() && row[column].kind == 'u' ? otherwise : row;
    is_whole = is_whole && column < from.size() && from[column].kind == 't';
    if (!is_whole) break;
    if (column != watch.key.front()) key += kKeySeparator;
    key += from[column].text;
  }
  is_whole ? keys_.Add(watch.table, std::move(key), commit_)
           : keys_.Distrust(watch.table, kHiddenKey, commit_);
}

}  // namespace tablesync::core
