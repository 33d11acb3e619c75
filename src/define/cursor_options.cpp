#include "define/cursor_options.h"

#include <sstream>

#include "core/schedule.h"
#include "pg/session.h"

namespace tablesync::define {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

// 31/01/2026 and 01/31/2026 are clear, and 01/02/2026 is not.
const char* FieldOrder(const std::string& date) {
  int first = 0;
  int second = 0;
  char sign = 0;
  std::istringstream fields(date);
  constexpr int kLastDay = 31;
  if (!(fields >> first >> sign >> second) || std::strchr("/.-", sign) == nullptr ||
      core::Trim(date).find(sign) > 2 || first > kLastDay) {
    return "ISO, MDY";
  }
  if (first <= MONTHS_PER_YEAR && second <= MONTHS_PER_YEAR && first != second) {
    throw Error(sqlstate::kInvalidParameter, core::Quoted(date) + " could have day or month first");
  }
  return first > MONTHS_PER_YEAR ? "ISO, DMY" : "ISO, MDY";
}

std::string TimeLookback(Oid type, const std::string& typed) {
  const std::string text = core::IntervalText(typed);
  const bool is_bare_number = text.find_first_not_of("0123456789.") == std::string::npos;
  if (is_bare_number && type != DATEOID && text.find_first_not_of("0.") != std::string::npos) {
    throw Error(sqlstate::kInvalidParameter, "the number has no unit");
  }
  return CursorValue({INTERVALOID}, is_bare_number ? text + " days" : text, "lookback");
}

}  // namespace

std::string CursorValue(pg::Type type, const std::string& typed, const std::string& argument) {
  const pg::Type unlimited{type.Base().oid};
  try {
    const pg::Settings order(
        core::Options{{"DateStyle", type.IsDateOrTimestamp() ? FieldOrder(typed) : "ISO, MDY"}});
    return unlimited.ToText(unlimited.FromText(typed));
  } catch (Error& error) {
    error.message = "invalid " + argument + ": " + error.message;
    error.hint = type.IsDateOrTimestamp()
                     ? "Write a date as 2026-01-31, and a time as 2026-01-31 14:30:00."
                     : "Give a value of type " + unlimited.Sql() + ".";
    throw;
  }
}

pg::Value EffectiveLookback(const job::Plan& plan) {
  const pg::Type type = plan.column(*plan.cursor).type.Base();
  const pg::Value& given = plan.spec.lookback;
  if (!plan.CursorIsArithmetic()) {
    if (!given || core::Trim(*given) == "0") return std::nullopt;
    throw Error(sqlstate::kInvalidParameter, "a cursor of type " + type.Sql() + " has no lookback",
                "Leave lookback out, or choose a number, a date or a timestamp as the cursor.");
  }
  const bool is_time = type.IsDateOrTimestamp();
  const bool is_full = plan.policy().reloads;
  if (!given) return is_full ? "0" : (is_time ? "1 hour" : "1000");
  try {
    const std::string distance =
        is_time ? TimeLookback(type.oid, *given)
                : CursorValue({static_cast<Oid>(type.IsInteger() ? INT8OID : NUMERICOID)}, *given,
                              "lookback");
    const std::string value = is_time ? "$1::interval" : "$1::numeric";
    if (pg::Evaluate(value + " = '0'", {distance}) == "t") return "0";
    if (pg::Evaluate(value + " < '0'", {distance}) == "t" || distance == "NaN" ||
        core::Lower(distance) == "infinity") {
      throw Error(sqlstate::kInvalidParameter, "it is negative or infinite");
    }
    if (is_full) throw Error(sqlstate::kInvalidParameter, "mode full loads only the new rows");
    return distance;
  } catch (const Error& error) {
    if (!error.sqlstate.starts_with("22")) throw;
    throw Error(sqlstate::kInvalidParameter,
                "invalid lookback " + core::Quoted(*given) + " for a cursor of type " + type.Sql(),
                is_full ? "Leave lookback out."
                        : (is_time ? "Give an interval such as '2 hours', or '0'."
                                   : "Give a number such as '1000', or '0'."),
                "The reason is: " + error.message + ".");
  }
}

}  // namespace tablesync::define
