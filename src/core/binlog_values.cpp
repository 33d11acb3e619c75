#include "core/binlog_values.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "core/date_time.h"
#include "core/dialect.h"
#include "core/mysql_types.h"
#include "core/sql_tokens.h"

namespace tablesync::core {
namespace {

enum Code : std::uint8_t {
  kTiny = 1,
  kShort = 2,
  kLong = 3,
  kFloat = 4,
  kDouble = 5,
  kLongLong = 8,
  kInt24 = 9,
  kDate = 10,
  kYear = 13,
  kVarchar = 15,
  kBit = 16,
  kTimestamp2 = 17,
  kDateTime2 = 18,
  kTime2 = 19,
  kCompressedBlob = 140,
  kCompressedVarchar = 141,
  kVector = 242,
  kJson = 245,
  kDecimal = 246,
  kEnum = 247,
  kSet = 248,
  kBlob = 252,
  kString = 254,
  kGeometry = 255,
};

constexpr std::size_t kDigitsInWord = 9;

std::size_t BytesOfDigits(std::size_t digits) {
  constexpr std::array<std::size_t, kDigitsInWord> kBytes{0, 1, 1, 2, 2, 3, 3, 4, 4};
  return digits / kDigitsInWord * 4 + kBytes[digits % kDigitsInWord];
}

std::size_t FractionBytes(BinlogType type) { return (type.first + 1U) / 2; }

// The upper bits of a CHAR's length are kept, inverted, in the byte for its real type.
std::size_t LongestString(BinlogType type) {
  return type.second | (((type.first & 0x30U) ^ 0x30U) << 4U);
}

bool IsLabel(BinlogType type) {
  return type.code == kString && (type.first == kEnum || type.first == kSet);
}

std::string IntegerText(std::string_view value, bool is_unsigned) {
  const std::uint64_t number = ByteReader(value).LittleEndian(value.size());
  const std::uint64_t sign = std::uint64_t{1} << (8 * value.size() - 1);
  return is_unsigned ? std::to_string(number)
                     : std::to_string(static_cast<std::int64_t>((number ^ sign) - sign));
}

// Groups of nine digits, big-endian. The first bit is inverted, and all bits of a negative number.
std::string DecimalText(BinlogType type, std::string_view value) {
  std::string bytes(value);
  const bool is_negative = (static_cast<std::uint8_t>(bytes[0]) & 0x80U) == 0;
  bytes[0] = static_cast<char>(static_cast<std::uint8_t>(bytes[0]) ^ 0x80U);
  for (char& byte : bytes)
    byte = static_cast<char>(is_negative ? ~static_cast<std::uint8_t>(byte) : byte);
  ByteReader reader(bytes);
  const auto group = [&](std::size_t digits) {
    return digits == 0 ? "" : ZeroPadded(reader.BigEndian(BytesOfDigits(digits)), digits);
  };
  const std::size_t whole = type.first - type.second;
  std::string text = "0" + group(whole % kDigitsInWord);
  for (std::size_t i = 0; i < whole / kDigitsInWord; ++i) text += group(kDigitsInWord);
  text.erase(0, std::min(text.find_first_not_of('0'), text.size() - 1));
  if (type.second > 0) text += '.';
  for (std::size_t i = 0; i < type.second / kDigitsInWord; ++i) text += group(kDigitsInWord);
  return (is_negative ? "-" : "") + text + group(type.second % kDigitsInWord);
}

std::string DateText(std::uint64_t year, std::uint64_t month, std::uint64_t day) {
  return ZeroPadded(year, 4) + "-" + ZeroPadded(month, 2) + "-" + ZeroPadded(day, 2);
}

// `clock` has six bits each for seconds and minutes, and then the hours. A byte of `fraction` has
// two digits.
std::string ClockText(std::uint64_t clock, std::uint64_t fraction, std::size_t fraction_bytes) {
  return ZeroPadded(clock >> 12U, 2) + ":" + ZeroPadded(clock >> 6U & 63U, 2) + ":" +
         ZeroPadded(clock & 63U, 2) +
         (fraction_bytes == 0 ? "" : "." + ZeroPadded(fraction, 2 * fraction_bytes));
}

std::string DateTimeText(ByteReader reader) {
  constexpr unsigned kMonthsInYear = 13;  // month zero counts
  const std::uint64_t packed = reader.BigEndian(5);
  const std::uint64_t months = packed >> 22U & 0x1ffffU;
  const std::size_t bytes = reader.rest().size();
  return DateText(months / kMonthsInYear, months % kMonthsInYear, packed >> 17U & 31U) + " " +
         ClockText(packed & 0x1ffffU, reader.BigEndian(bytes), bytes);
}

std::string TimestampText(ByteReader reader) {
  const std::chrono::sys_seconds time{std::chrono::seconds(reader.BigEndian(4))};
  if (time.time_since_epoch().count() == 0) return "0000-00-00";
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const auto seconds = static_cast<std::uint64_t>((time - day).count());
  const std::size_t bytes = reader.rest().size();
  return DateText(static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                  static_cast<unsigned>(date.day())) +
         " " +
         ClockText(seconds / 3600 << 12U | seconds / 60 % 60 << 6U | seconds % 60,
                   reader.BigEndian(bytes), bytes);
}

// One number with its fraction, offset so that negative times sort first.
std::string TimeText(std::string_view value) {
  const std::uint64_t zero = std::uint64_t{1} << (8 * value.size() - 1);
  const std::uint64_t stored = ByteReader(value).BigEndian(value.size());
  const std::uint64_t size = stored < zero ? zero - stored : stored - zero;
  const std::size_t bytes = value.size() - 3;
  return (stored < zero ? "-" : "") +
         ClockText(size >> (8 * bytes), size & ((std::uint64_t{1} << (8 * bytes)) - 1), bytes);
}

std::optional<std::string> IfReal(const std::string& date, const char* zone = "") {
  return ParseDateTime(date) ? std::optional(date + zone) : std::nullopt;
}

// MySQL's latin1 is Windows-1252.
std::string FromLatin1(std::string_view bytes) {
  constexpr std::u16string_view kFrom0x80 =
      u"€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008dŽ\u008f\u0090‘’“”•–—˜™š›œ\u009džŸ";
  std::string text;
  for (const unsigned char byte : bytes) {
    const unsigned code = byte >= 0x80 && byte < 0xa0 ? kFrom0x80[byte - 0x80] : byte;
    if (code >= 0x800) text += static_cast<char>(0xe0U | code >> 12U);
    if (code >= 0x80)
      text += static_cast<char>(code >= 0x800 ? 0x80U | (code >> 6U & 63U) : 0xc0U | code >> 6U);
    text += static_cast<char>(code >= 0x80 ? 0x80U | (code & 63U) : code);
  }
  return text;
}

}  // namespace

std::optional<BinlogType> ReadBinlogType(std::uint8_t code, ByteReader& parameters) {
  BinlogType type{.code = code};
  switch (code) {
    case kTiny:
    case kShort:
    case kInt24:
    case kLong:
    case kLongLong:
    case kDate:
    case kYear:
      return type;
    case kFloat:
    case kDouble:
    case kTimestamp2:
    case kDateTime2:
    case kTime2:
    case kBlob:
    case kCompressedBlob:
    case kJson:
    case kGeometry:
    case kVector:
      type.first = parameters.Byte();
      if (type.first > 8 || (code >= kTimestamp2 && code <= kTime2 && type.first > 6))
        ByteReader::Refuse();
      return type;
    case kVarchar:
    case kCompressedVarchar:
    case kBit:
    case kDecimal:
    case kString:
      type.first = parameters.Byte();
      type.second = parameters.Byte();
      if (code == kDecimal && (type.first == 0 || type.second > type.first)) ByteReader::Refuse();
      return type;
    default:  // the old forms of times too, whose length MariaDB does not tell
      return std::nullopt;
  }
}

std::optional<std::string_view> TakeBinlogValue(BinlogType type, ByteReader& row) {
  const auto counted = [&](std::size_t longest) {
    return row.Take(row.LittleEndian(longest > 255 ? 2 : 1));
  };
  switch (type.code) {
    case kTiny:
    case kYear:
      return row.Take(1);
    case kShort:
      return row.Take(2);
    case kInt24:
    case kDate:
      return row.Take(3);
    case kLong:
    case kFloat:
      return row.Take(4);
    case kLongLong:
    case kDouble:
      return row.Take(8);
    case kTime2:
      return row.Take(3 + FractionBytes(type));
    case kTimestamp2:
      return row.Take(4 + FractionBytes(type));
    case kDateTime2:
      return row.Take(5 + FractionBytes(type));
    case kBit:
      return row.Take(type.second + (type.first > 0 ? 1U : 0U));
    case kDecimal:
      return row.Take(BytesOfDigits(type.first - type.second) + BytesOfDigits(type.second));
    case kVarchar:
    case kCompressedVarchar:
      return counted(type.first + 256U * type.second);
    case kString:
      return IsLabel(type) ? row.Take(type.second) : counted(LongestString(type));
    case kBlob:
    case kCompressedBlob:
    case kJson:
    case kGeometry:
    case kVector:
      return row.Take(row.LittleEndian(type.first));
    default:
      return std::nullopt;
  }
}

BinlogKeyColumn::BinlogKeyColumn(std::size_t position, std::string_view column_type,
                                 std::string character_set)
    : position_(position),
      name_(Lower(column_type.substr(0, column_type.find_first_of("( ")))),
      is_unsigned_(column_type.find(" unsigned") != std::string_view::npos),
      has_two_digit_years_(column_type.starts_with("year(2)")),
      character_set_(std::move(character_set)) {
  for (const std::string& token : Tokens(column_type, Dialect::kMySql)) {
    if (token[0] == '\'') labels_.push_back(Unquoted(token));
  }
}

bool BinlogKeyColumn::IsSupported() const {
  // information_schema shows a question mark for a character beyond the basic plane.
  const auto is_exact = [](const std::string& label) {
    return label.find_first_of("?\\") == std::string::npos;
  };
  // The server shows these otherwise than it stores them.
  if (has_two_digit_years_ || (name_ == "set" && Contains(labels_, ""))) return false;
  if (name_ == "enum" || name_ == "set")
    return character_set_ != "binary" && std::all_of(labels_.begin(), labels_.end(), is_exact);
  if (name_.ends_with("char") || name_.ends_with("text"))
    return !Contains({"ucs2", "utf16", "utf16le", "utf32", "swe7", "filename"}, character_set_);
  return name_.ends_with("binary") || name_.ends_with("blob") ||
         Contains({"tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "year", "bit",
                   "date", "time", "datetime", "timestamp", "uuid", "inet4", "inet6"},
                  name_);
}

std::optional<std::string> BinlogKeyColumn::Text(BinlogType type, std::string_view value) const {
  ByteReader reader(value);
  if (IsLabel(type)) return LabelText(reader.LittleEndian(value.size()));
  switch (type.code) {
    case kTiny:
    case kShort:
    case kInt24:
    case kLong:
    case kLongLong:
      return IntegerText(value, is_unsigned_);
    case kYear:
      return std::to_string(value[0] == 0 ? 0 : 1900 + reader.Byte());
    case kDecimal:
      return DecimalText(type, value);
    case kBit:
      return value.size() > 8 || 8 * type.second + type.first > 64
                 ? std::nullopt
                 : std::optional(
                       BitDigits(reader.BigEndian(value.size()), 8 * type.second + type.first));
    case kDate: {
      const std::uint64_t packed = reader.LittleEndian(3);
      return IfReal(DateText(packed >> 9U, packed >> 5U & 15U, packed & 31U));
    }
    case kDateTime2:
      return IfReal(DateTimeText(reader));
    case kTimestamp2:
      return IfReal(TimestampText(reader), "+00");
    case kTime2:
      return TimeText(value);
    case kVarchar:
    case kString:
    case kBlob:
      return StringText(type, value);
    default:
      return std::nullopt;
  }
}

std::optional<std::string> BinlogKeyColumn::StringText(BinlogType type,
                                                       std::string_view value) const {
  std::string bytes(value);
  if (name_.ends_with("char") || name_.ends_with("text")) {
    if (value.find('\0') != std::string_view::npos) return std::nullopt;
    if (character_set_ == "latin1") return FromLatin1(value);
    // The other character sets agree with ASCII, but for these two signs in some Japanese ones.
    // Even an ascii column can hold bytes beyond ASCII.
    const bool is_ascii = std::all_of(value.begin(), value.end(), [&](unsigned char byte) {
      return character_set_ == "ascii" ? byte < 0x80 : byte < 0x7e && byte != '\\';
    });
    return is_ascii || character_set_.starts_with("utf8") ? std::optional(bytes) : std::nullopt;
  }
  // The zeros at the end of a BINARY are left out.
  if (type.code == kString) bytes.resize(std::max(bytes.size(), LongestString(type)));
  if (name_ == "uuid") return Hex(bytes);
  if (!name_.starts_with("inet")) return "\\x" + Hex(bytes);
  Names groups;
  for (ByteReader reader(bytes); !reader.rest().empty();)
    groups.push_back(name_ == "inet4" ? std::to_string(reader.Byte()) : Hex(reader.Take(2)));
  return Join(groups, name_ == "inet4" ? "." : ":");
}

std::optional<std::string> BinlogKeyColumn::LabelText(std::uint64_t number) const {
  if (name_ == "enum")
    return number == 0 || number > labels_.size() ? std::nullopt
                                                  : std::optional(labels_[number - 1]);
  Names present;
  for (std::size_t i = 0; number != 0; ++i, number >>= 1U) {
    if ((number & 1U) == 0) continue;
    if (i >= labels_.size()) return std::nullopt;
    present.push_back(labels_[i]);
  }
  return Join(present, ",");
}

}  // namespace tablesync::core
