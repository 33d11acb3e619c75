#include "core/sqlserver_types.h"

#include <algorithm>
#include <chrono>
#include <map>

#include "core/dialect.h"

namespace tablesync::core {
namespace {

constexpr Ticks kFirstTick = -719'162 * kTicksPerDay;      // 0001-01-01
constexpr Ticks kLastTick = 2'932'897 * kTicksPerDay - 1;  // the end of 9999
constexpr Ticks kTicksPerMillisecond = 1000 * kTicksPerMicrosecond;
constexpr Ticks kTicksPerSecond = 1000 * kTicksPerMillisecond;

void AppendDigits(std::string& text, std::uint64_t number, std::size_t width, char after) {
  text.append(width, '0');
  for (auto digit = text.rbegin(); number > 0; ++digit, number /= 10)
    *digit = static_cast<char>('0' + number % 10);
  if (after != '\0') text += after;
}

Ticks RoundedDown(Ticks time, Ticks unit) { return time - (time % unit + unit) % unit; }

std::string TimeLiteral(SqlServerKind kind, Ticks time) {
  const auto cast = [](const std::string& text, const char* type) {
    return "CAST(" + Literal(text) + " AS " + type + ")";
  };
  if (kind == SqlServerKind::kTime)
    return cast(SqlServerTimeText(kind, std::clamp<Ticks>(time, 0, kTicksPerDay - 1)), "time");
  const std::string text = SqlServerTimeText(kind, std::clamp(time, kFirstTick, kLastTick));
  if (kind == SqlServerKind::kDateTimeOffset) return cast(text + " +00:00", "datetimeoffset");
  return cast(text, kind == SqlServerKind::kDate ? "date" : "datetime2");
}

}  // namespace

SqlServerType MapSqlServerType(std::string_view name, int precision, int scale) {
  using enum SqlServerKind;
  static const std::map<std::string_view, SqlServerType> kTypes{
      {"bit", {"boolean", kBit}},
      {"tinyint", {"smallint", kNumber}},
      {"smallint", {"smallint", kNumber}},
      {"int", {"integer", kNumber}},
      {"bigint", {"bigint", kNumber}},
      {"money", {"numeric(19,4)", kNumber}},
      {"smallmoney", {"numeric(10,4)", kNumber}},
      {"real", {"real", kReal}},
      {"float", {"double precision", kFloat}},
      {"char", {.warehouse_type = "text", .kind = kText, .is_unicode = false}},
      {"varchar", {.warehouse_type = "text", .kind = kText, .is_unicode = false}},
      {"nchar", {"text", kText}},
      {"nvarchar", {"text", kText}},
      {"binary", {"bytea", kBinary}},
      {"varbinary", {"bytea", kBinary}},
      {"timestamp", {.warehouse_type = "bytea", .kind = kBinary, .is_row_version = true}},
      {"image", {.warehouse_type = "bytea", .kind = kBinary, .needs_cast = true}},
      {"udt", {.warehouse_type = "bytea", .kind = kBinary, .needs_cast = true}},
      {"date", {"date", kDate}},
      {"time", {"time", kTime}},
      {"smalldatetime", {"timestamp", kDateTime2}},
      {"datetime", {"timestamp", kDateTime}},
      {"datetime2", {"timestamp", kDateTime2}},
      {"datetimeoffset", {"timestamptz", kDateTimeOffset}},
      {"uniqueidentifier", {"uuid", kOther}},
      {"sql_variant", {"text", kVariant}}};
  if (name == "decimal" || name == "numeric")
    return {"numeric(" + std::to_string(precision) + "," + std::to_string(scale) + ")", kNumber};
  if (!kTypes.contains(name)) return {.warehouse_type = "text", .kind = kText, .needs_cast = true};
  SqlServerType type = kTypes.at(name);
  type.has_seventh_digit =
      scale == 7 && (type.kind == kTime || type.kind == kDateTime2 || type.kind == kDateTimeOffset);
  return type;
}

std::string SqlServerTimeText(SqlServerKind kind, Ticks time) {
  const Ticks midnight = RoundedDown(time, kTicksPerDay);
  std::string text;
  if (kind != SqlServerKind::kTime) {
    const std::chrono::year_month_day date{
        std::chrono::sys_days(std::chrono::days(midnight / kTicksPerDay))};
    AppendDigits(text, std::clamp(static_cast<int>(date.year()), 0, 9999), 4, '-');
    AppendDigits(text, static_cast<unsigned>(date.month()), 2, '-');
    AppendDigits(text, static_cast<unsigned>(date.day()), 2,
                 kind == SqlServerKind::kDate ? '\0' : ' ');
    if (kind == SqlServerKind::kDate) return text;
  }
  const Ticks seconds = (time - midnight) / kTicksPerSecond;
  AppendDigits(text, seconds / 3600, 2, ':');
  AppendDigits(text, seconds / 60 % 60, 2, ':');
  AppendDigits(text, seconds % 60, 2, '.');
  AppendDigits(text, (time - midnight) % kTicksPerSecond, 7, '\0');
  return text;
}

Span SqlServerTimeLiterals(const SqlServerType& type, std::int64_t microseconds) {
  Ticks least = kTicksPerMicrosecond * std::clamp(microseconds, kFirstTick / kTicksPerMicrosecond,
                                                  kLastTick / kTicksPerMicrosecond);
  Ticks greatest = least + (type.has_seventh_digit ? kTicksPerMicrosecond - 1 : 0);
  // Whether the server takes .003 for .0030000 or .0033333 depends on the database's compatibility
  // level. Half a millisecond on each side holds both.
  if (type.kind == SqlServerKind::kDateTime) {
    greatest = RoundedDown(least, kTicksPerMillisecond) + kTicksPerMillisecond / 2;
    least = -RoundedDown(-least, kTicksPerMillisecond) - kTicksPerMillisecond / 2;
  }
  return {.least = TimeLiteral(type.kind, least), .greatest = TimeLiteral(type.kind, greatest)};
}

std::string SqlServerMoneyText(std::int64_t amount) {
  const auto size =
      amount < 0 ? -static_cast<std::uint64_t>(amount) : static_cast<std::uint64_t>(amount);
  std::string text = (amount < 0 ? "-" : "") + std::to_string(size / 10'000) + ".";
  AppendDigits(text, size % 10'000, 4, '\0');
  return text;
}

}  // namespace tablesync::core
