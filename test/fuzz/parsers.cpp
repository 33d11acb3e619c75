// A libFuzzer target for each parser in core/. FUZZ_TARGET in the environment picks one.

#include <cstdint>
#include <cstdlib>
#include <map>

#include "core/error.h"
#include "core/mysql_types.h"
#include "core/schedule.h"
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
  for (const Dialect dialect : {Dialect::kPostgres, Dialect::kMySql}) {
    const std::string value = Literal("');\"`\\$$--/*", dialect);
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
  ParseMySqlDateTime(text);
  std::string unescaped;
  Unescape(text, "", unescaped);
  Require(unescaped.size() <= text.size());
  std::string json(text);
  const bool replaced = ReplaceJsonNul(json, "?");
  Require(replaced == (json != text));
}

}  // namespace
}  // namespace tablesync::core

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace core = tablesync::core;
  static const auto target = std::map<std::string, void (*)(std::string_view)>{
      {"schedules", core::FuzzSchedule},
      {"lists", core::FuzzList},
      {"placeholders", core::FuzzPlaceholders},
      {"mysql-values",
       core::FuzzMyValues}}.at(std::getenv("FUZZ_TARGET"));
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const core::Error&) {
    return 0;  // a refusal is a right answer
  }
  return 0;
}
