// A libFuzzer target for each parser in core/. FUZZ_TARGET in the environment picks one.

#include <array>
#include <cstdint>
#include <cstdlib>
#include <map>

#include "../unit/log_messages.h"
#include "core/binlog.h"
#include "core/date_time.h"
#include "core/error.h"
#include "core/mysql_statements.h"
#include "core/mysql_types.h"
#include "core/pgoutput.h"
#include "core/schedule.h"
#include "core/short_numeric.h"
#include "core/user_sql.h"

namespace tablesync::core {
namespace {

void Require(bool holds) {
  if (!holds) std::abort();
}

void FuzzSchedule(std::string_view text) {
  const Calendar utc{
      [](Instant /*now*/) { return std::chrono::seconds(0); },
      [](Instant start, const std::string& /*interval*/) { return start + std::chrono::hours(1); }};
  const Instant now = std::chrono::sys_days(std::chrono::year(2024) / 1 / 1);
  Require(Schedule(text).NextRun({now}, 3, utc).value_or(now) >= now);
}

void FuzzList(std::string_view text) {
  const Names names = ParseList(text, "list");
  Require(ParseList(FormatList(names), "list") == names);
}

// Whatever surrounds a placeholder, its value must stay a value.
void FuzzPlaceholders(std::string_view text) {
  for (const Dialect dialect : {Dialect::kPostgres, Dialect::kMySql, Dialect::kSqlServer}) {
    const std::string value = Literal("');\"`]\\\n$$--/*", dialect);
    const std::string rendered = UserSql(text, dialect, "query").Render(value, value);
    try {
      Require(!UserSql(rendered, dialect, "query").Uses(Placeholder::kInstance));
    } catch (const Error&) {
      std::abort();
    }
  }
}

void FuzzMyValues(std::string_view text) {
  Require(!MapMySqlType(text).warehouse_type.empty());
  ParseDateTime(text);
  std::string unescaped;
  Unescape(text, "", unescaped);
  Require(unescaped.size() <= text.size());
  std::string json(text);
  const bool replaced = ReplaceJsonNul(json, "?");
  Require(replaced == (json != text));
}

// A zero in front changes no number.
void FuzzDecimal(std::string_view text) {
  ShortNumeric number;
  number.FromBinary(text);
  ShortNumeric padded;
  if (number.FromText(text) && padded.FromText("0" + std::string(text)))
    Require(number.bytes() == padded.bytes());
}

bool IsNoted(ChangedKeys& keys) { return !keys.Doubt(0, 0).empty() || !keys.Since(0, 0).empty(); }

// Random bytes would hardly ever map a watched table, so the input only fills in the column types
// and the rows. What is left of it is an event of any type. No row may pass unnoticed.
void FuzzBinlog(std::string_view text) {
  static const Names kTypes = Split(
      "int|bigint unsigned|char(4)|binary(4)|uuid|inet4|inet6|enum('a','b')|set('a','b')", '|');
  static const Names kCharacterSets{"utf8mb4", "latin1", "ascii", "sjis"};
  constexpr std::array<int, 6> kRowEvents{23, 24, 25, 30, 31, 32};
  ByteReader input(text);
  const std::string& type = kTypes[input.Byte() % kTypes.size()];
  const std::string& character_set = kCharacterSets[input.Byte() % kCharacterSets.size()];
  const int row_event = kRowEvents[input.Byte() % kRowEvents.size()];
  std::string codes(input.Take(1 + input.Byte() % 3));
  std::string parameters(input.Take(2 * codes.size()));
  // Half of the keys get a code and a first parameter that go together, which few do.
  static const Names kStarts{"\xfe\xfe", "\xfe\xf7", "\xfe\xf8", "\xf6\x14",
                             "\x11\x03", "\x12\x03", "\x13\x03", "\xfc\x01"};
  if (const std::size_t pick = input.Byte() % (2 * kStarts.size()); pick < kStarts.size()) {
    codes[0] = kStarts[pick][0];
    parameters[0] = kStarts[pick][1];
  }
  const std::string rows(input.Take(input.Byte() % (input.rest().size() + 1)));

  const BinlogWatch own{
      .name = {"d", "t"}, .column_count = codes.size(), .key = {{0, type, character_set}}};
  BinlogWatch ancestor = own;
  ancestor.table = 1;
  ancestor.cascades_updates = true;
  ChangedKeys keys(2, /*most_bytes=*/1000);
  BinlogParser parser({own, ancestor}, keys, /*has_checksums=*/false);
  parser.Parse(Event(19, TableMap("t", codes, parameters), 1000));
  parser.Parse(Event(row_event, Rows(row_event, codes.size(), rows), 2000));
  Require(IsNoted(keys));
  const int last = input.Byte();
  parser.Parse(Event(last, std::string(input.rest()), 3000));
  parser.Parse(input.rest());
  Require(IsNoted(keys));
}

// The same for a change of a published table, and then for any message.
void FuzzPgOutput(std::string_view text) {
  ByteReader input(text);
  ChangedKeys keys(1);
  PgOutputParser parser({{.relations = {1}, .key = {"b", "a"}}}, keys);
  parser.Parse(Relation(1, {"a", "b"}, {"a", "b"}));
  const char kind = "IUD"[input.Byte() % 3];
  const std::string rows(input.Take(input.Byte() % (input.rest().size() + 1)));
  parser.Parse(kind + Big(1, 4) + rows);
  Require(IsNoted(keys));
  const char last = static_cast<char>(input.Byte());
  parser.Parse(last + Big(1, 4) + std::string(input.rest()));
  parser.Parse(kind + Big(1, 4) + rows);
  Require(IsNoted(keys));
}

// Whatever comes before a server's own ranges must not hide them.
void FuzzGtidSet(std::string_view text) {
  const std::string uuid(100, 'f');  // longer than any input
  const GtidSet set(std::string(text) + "," + uuid + ":3-5");
  Require(set.Contains({uuid, 4}) && !set.Contains({uuid, 2}) && !set.Contains({uuid, 6}));
}

void FuzzMyStatement(std::string_view text) {
  const std::string sql(text);
  ReachOf(sql);
  Require(ReachOf("DELETE " + sql) == StatementReach::kAnyTable);
  Require(MayName(sql + " `t`", "T"));
  for (const Cascade& cascade : ParseCreateTable(sql, "d", {}).cascades)
    Require(cascade.on_delete || cascade.on_update);
  for (const Dialect dialect : {Dialect::kPostgres, Dialect::kMySql, Dialect::kSqlServer}) {
    for (const std::string& token : Tokens(sql, dialect))
      Require(!token.empty() && Unquoted(token).size() <= token.size());
    DependsOnlyOnRow(sql, {"a"}, dialect, {});
  }
}

}  // namespace
}  // namespace tablesync::core

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace core = tablesync::core;
  static const auto target = std::map<std::string, void (*)(std::string_view)>{
      {"schedules", core::FuzzSchedule},
      {"lists", core::FuzzList},
      {"placeholders", core::FuzzPlaceholders},
      {"decimals", core::FuzzDecimal},
      {"binlog", core::FuzzBinlog},
      {"pgoutput", core::FuzzPgOutput},
      {"gtid-sets", core::FuzzGtidSet},
      {"mysql-statements", core::FuzzMyStatement},
      {"mysql-values",
       core::FuzzMyValues}}.at(std::getenv("FUZZ_TARGET"));
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const core::Error&) {
    return 0;  // a refusal is a right answer
  }
  return 0;
}
