#include "core/binlog.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "core/mysql_statements.h"

namespace tablesync::core {
namespace {

enum Type : std::uint8_t {
  kQuery = 2,
  kStop = 3,
  kRotate = 4,
  kIntVar = 5,
  kRand = 13,
  kUserVar = 14,
  kFormat = 15,
  kXid = 16,
  kTableMap = 19,
  kWriteV1 = 23,
  kUpdateV1 = 24,
  kDeleteV1 = 25,
  kHeartbeat = 27,
  kIgnorable = 28,
  kRowsQuery = 29,
  kWrite = 30,
  kUpdate = 31,
  kDelete = 32,
  kGtid = 33,
  kPreviousGtids = 35,
  kContext = 36,
  kViewChange = 37,
  kXaPrepare = 38,
  kPartialUpdate = 39,
  kPayload = 40,
  kHeartbeatV2 = 41,
  kTaggedGtid = 42,
  // MariaDB's own
  kAnnotate = 160,
  kCheckpoint = 161,
  kMariaGtid = 162,
  kGtidList = 163,
  kEncryption = 164,
  kFirstCompressedRows = 166,
  kLastCompressedRows = 171,
};

constexpr std::size_t kHeaderLength = 19;
constexpr std::size_t kChecksumLength = 4;
constexpr std::size_t kUuidLength = 16;
constexpr std::uint64_t kFourGigabytes = std::uint64_t{1} << 32U;
constexpr const char* kRestarted = "the source has restarted";

bool HasBit(std::string_view bits, std::size_t number) {
  return (static_cast<std::uint8_t>(bits[number / 8]) >> (number % 8) & 1U) != 0;
}

std::uint64_t PackedNumber(ByteReader& reader) {
  const std::uint8_t first = reader.Byte();
  if (first < 252) return first;
  return reader.LittleEndian(first == 254 ? 8 : first - 250U);
}

// In the events of MySQL 8.3 and later, the number of low ones tells how many more bytes follow.
std::uint64_t VariableNumber(ByteReader& reader) {
  const std::uint8_t first = reader.Byte();
  const auto more = static_cast<unsigned>(std::countr_one(first));
  const std::uint64_t rest = reader.LittleEndian(more);
  return more == 8 ? rest : first >> (more + 1) | rest << (7 - more);
}

// After a header of three numbers, each field follows its own number.
Gtid ParseTaggedGtid(ByteReader body) {
  for (int skipped = 0; skipped < 6; ++skipped) VariableNumber(body);  // up to the UUID
  std::string uuid;
  while (uuid.size() < kUuidLength) uuid += static_cast<char>(VariableNumber(body));
  VariableNumber(body);
  const std::uint64_t number = VariableNumber(body) >> 1U;  // the lowest bit is its sign
  VariableNumber(body);
  const std::string_view tag = body.Take(VariableNumber(body));
  return {.origin = Hex(uuid) + (tag.empty() ? "" : ":" + Lower(tag)), .number = number};
}

// FNV-1a, since it is stored and so must be the same in every build.
std::uint64_t HashOf(std::string_view bytes) {
  std::uint64_t digest = 14695981039346656037ULL;
  for (const unsigned char byte : bytes) digest = (digest ^ byte) * 1099511628211ULL;
  return digest;
}

std::string NameKey(std::string_view schema, std::string_view table) {
  return Lower(schema) + '\0' + Lower(table);
}

}  // namespace

LogOffset BinlogOffset(std::string_view file, std::uint64_t position) {
  const std::string number(file.substr(file.rfind('.') + 1));
  return std::strtoull(number.c_str(), nullptr, 10) << kBinlogPositionBits | position;
}

BinlogParser::BinlogParser(std::vector<BinlogWatch> watches, ChangedKeys& keys, bool has_checksums)
    : watches_(std::move(watches)), keys_(keys), has_checksums_(has_checksums) {
  // Whether letter case counts depends on the server. Another table's keys do no harm.
  for (const BinlogWatch& watch : watches_)
    by_name_.emplace(NameKey(watch.name.schema, watch.name.name), &watch);
}

BinlogEvent BinlogParser::Parse(std::string_view event) {
  ByteReader header(event.substr(0, kHeaderLength));
  header.Take(4);  // its time
  const std::uint8_t type = header.Byte();
  header.Take(8);  // the server and the size
  const std::uint64_t end_in_file = header.LittleEndian(4);
  header.Take(2);
  std::string_view body = event.substr(kHeaderLength);
  if (type == kFormat && body.size() > kChecksumLength)
    has_checksums_ = body[body.size() - kChecksumLength - 1] == 1;
  if (has_checksums_) body = ByteReader(body).Take(body.size() - kChecksumLength);

  BinlogEvent parsed;
  if (type == kHeartbeat || type == kHeartbeatV2) return parsed;
  if (type == kRotate) {
    ByteReader reader(body);
    const std::uint64_t position = reader.LittleEndian(8);
    next_ = BinlogOffset(reader.rest(), position);
    return parsed;
  }
  if (end_in_file != 0) {
    // A long transaction can take a file beyond what 32 bits count.
    parsed.end = (next_ & ~(kFourGigabytes - 1)) | end_in_file;
    if (parsed.end < next_) parsed.end += kFourGigabytes;
    next_ = parsed.end;
    at_ = parsed.start = parsed.end - event.size();
  } else if (type == kFormat) {
    return parsed;  // repeated for a reader that starts further on
  } else {
    // Since 11.4, MariaDB gives a position only to the first and last event of a transaction.
    at_ = next_;
  }
  try {
    ParseBody(type, ByteReader(body), parsed);
  } catch (const Error&) {
    keys_.DistrustAll("the source sent a malformed event", at_);
  }
  const bool is_within = type == kTableMap || (type >= kWriteV1 && type <= kDeleteV1) ||
                         (type >= kWrite && type <= kDelete);
  // The server changes the flags of the first event when it closes the file.
  if (!is_within)
    parsed.digest = HashOf(type == kFormat ? event.substr(0, kHeaderLength - 2) : event);
  return parsed;
}

void BinlogParser::ParseBody(std::uint8_t type, ByteReader body, BinlogEvent& event) {
  event.begins_transaction = type == kGtid || type == kTaggedGtid || type == kMariaGtid;
  event.is_in_transaction = type != kFormat && type != kStop && type != kPreviousGtids &&
                            type != kGtidList && type != kCheckpoint && type != kEncryption;
  if (event.begins_transaction) tables_.clear();
  switch (type) {
    case kGtid: {
      body.Byte();  // flags
      const std::string uuid = Hex(body.Take(kUuidLength));
      event.gtid = {.origin = uuid, .number = body.LittleEndian(8)};
      return;
    }
    case kTaggedGtid:
      event.gtid = ParseTaggedGtid(body);
      return;
    case kFormat:
      // While it was down, it may have run without a log. Only the file of a start has this time.
      body.Take(52);
      if (body.LittleEndian(4) != 0) keys_.DistrustAll(kRestarted, at_);
      return;
    case kStop:
      return keys_.DistrustAll(kRestarted, at_);
    case kCheckpoint:
      event.checkpoint = BinlogOffset(body.Take(body.LittleEndian(4)), 0);
      return;
    case kQuery:
      return ParseQuery(body);
    case kTableMap:
      return ParseTableMap(body);
    case kWriteV1:
    case kWrite:
      return ParseRows(Change::kInsert, type == kWrite, body);
    case kUpdateV1:
    case kUpdate:
      return ParseRows(Change::kUpdate, type == kUpdate, body);
    case kDeleteV1:
    case kDelete:
      return ParseRows(Change::kDelete, type == kDelete, body);
    case kPartialUpdate:
      return Distrust(TableOf(body), "a JSON value was updated in part");
    case kPayload:
      return keys_.DistrustAll("a transaction was compressed", at_);
    case kMariaGtid:
    case kXid:
    case kXaPrepare:
    case kIntVar:
    case kRand:
    case kUserVar:
    case kIgnorable:
    case kRowsQuery:
    case kAnnotate:
    case kPreviousGtids:
    case kGtidList:
    case kEncryption:
    case kContext:
    case kViewChange:
      return;
    default:
      if (type >= kFirstCompressedRows && type <= kLastCompressedRows)
        return Distrust(TableOf(body), "its rows were compressed");
      keys_.DistrustAll("the source sent an event of type " + std::to_string(type), at_);
  }
}

void BinlogParser::ParseQuery(ByteReader body) {
  body.Take(8);  // its thread and its duration
  const std::size_t schema_length = body.Byte();
  body.Take(2);                     // its error
  body.Take(body.LittleEndian(2));  // its settings
  body.Take(schema_length + 1);
  const std::string_view sql = body.rest();
  if (sql == "BEGIN") return;
  switch (ReachOf(sql)) {
    case StatementReach::kNoRows:
      return;
    case StatementReach::kNamedTables:
      for (const BinlogWatch& watch : watches_) {
        if (MayName(sql, watch.name.name))
          keys_.Distrust(watch.table, "DDL has named " + Quoted(watch.name.name), at_);
      }
      return;
    case StatementReach::kAnyTable:
      keys_.DistrustAll("a statement has not told which rows it changed", at_);
  }
}

void BinlogParser::ParseTableMap(ByteReader body) {
  MappedTable& table = tables_[body.LittleEndian(6)] = {};
  body.Take(2);  // flags
  const std::string_view schema = body.Take(body.Byte());
  body.Byte();
  const std::string_view name = body.Take(body.Byte());
  body.Byte();
  for (auto [found, end] = by_name_.equal_range(NameKey(schema, name)); found != end; ++found)
    table.watches.push_back(found->second);
  if (table.watches.empty()) return;
  const std::string_view codes = body.Take(PackedNumber(body));
  ByteReader parameters(body.Take(PackedNumber(body)));
  for (const char code : codes) {
    const std::optional<BinlogType> type = ReadBinlogType(code, parameters);
    if (!type) return table.types.clear();
    table.types.push_back(*type);
  }
}

const BinlogParser::MappedTable* BinlogParser::TableOf(ByteReader& body) {
  const auto found = tables_.find(body.LittleEndian(6));
  if (found == tables_.end()) ByteReader::Refuse();
  return &found->second;
}

void BinlogParser::Distrust(const MappedTable* table, const std::string& why) {
  for (const BinlogWatch* watch : table->watches) keys_.Distrust(watch->table, why, at_);
}

void BinlogParser::ParseRows(Change change, bool has_extra_data, ByteReader body) {
  const MappedTable* table = TableOf(body);
  if (table->watches.empty()) return;
  body.Take(2);  // flags
  if (has_extra_data) body.Take(body.LittleEndian(2) - 2);
  const std::size_t count = PackedNumber(body);
  if (count == 0 || count != table->types.size())
    return Distrust(table, "a column's type is not known to us");
  before_.has_column = change == Change::kInsert ? std::string_view() : body.Take((count + 7) / 8);
  after_.has_column = change == Change::kDelete ? std::string_view() : body.Take((count + 7) / 8);

  const auto read = [&](Image& image) {
    image.values.assign(count, std::nullopt);
    if (image.has_column.empty()) return;
    std::size_t present = 0;
    for (std::size_t i = 0; i < count; ++i) present += HasBit(image.has_column, i) ? 1 : 0;
    const std::string_view nulls = body.Take((present + 7) / 8);
    for (std::size_t i = 0, place = 0; i < count; ++i) {
      if (HasBit(image.has_column, i) && !HasBit(nulls, place++))
        image.values[i] = TakeBinlogValue(table->types[i], body);
    }
  };
  // An insert of nothing but defaults has no bytes at all.
  std::size_t left = 0;
  do {
    left = body.rest().size();
    read(before_);
    read(after_);
    for (const BinlogWatch* watch : table->watches) AddKeys(*watch, change, *table);
  } while (!body.rest().empty() && body.rest().size() < left);
}

void BinlogParser::AddKeys(const BinlogWatch& watch, Change change, const MappedTable& table) {
  const bool is_ancestor = watch.cascades_deletes || watch.cascades_updates;
  const bool is_same_shape = watch.column_count == table.types.size();
  // A minimal image of an update leaves out the columns that stay.
  const auto changes = [&](const BinlogKeyColumn& column) {
    const std::size_t at = column.position();
    return HasBit(after_.has_column, at) &&
           (!HasBit(before_.has_column, at) || before_.values[at] != after_.values[at]);
  };
  const bool moves = change == Change::kUpdate &&
                     (!is_same_shape || std::any_of(watch.key.begin(), watch.key.end(), changes));
  if (is_ancestor) {
    const bool deletes =
        change == Change::kDelete || (change == Change::kUpdate && watch.is_versioned);
    if ((watch.cascades_deletes && deletes) || (watch.cascades_updates && moves))
      keys_.Distrust(watch.table, "a change of " + Quoted(watch.name.name) + " may have cascaded",
                     at_);
    return;
  }
  if (!is_same_shape) return keys_.Distrust(watch.table, "its rows had other columns", at_);

  const auto add = [&](bool is_new) {
    std::string key;
    for (const BinlogKeyColumn& column : watch.key) {
      const std::size_t at = column.position();
      const auto& value = (is_new && HasBit(after_.has_column, at) ? after_ : before_).values[at];
      const std::optional<std::string> text =
          value ? column.Text(table.types[at], *value) : std::nullopt;
      if (!text)
        return keys_.Distrust(watch.table, "a change did not show a key that we can read", at_);
      if (&column != &watch.key.front()) key += kKeySeparator;
      key += *text;
    }
    keys_.Add(watch.table, std::move(key), at_);
  };
  if (change != Change::kInsert) add(/*is_new=*/false);
  if (change == Change::kInsert || moves) add(/*is_new=*/true);
}

}  // namespace tablesync::core
