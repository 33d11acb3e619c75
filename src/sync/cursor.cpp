#include "sync/cursor.h"

#include <sstream>

#include "core/schedule.h"
#include "pg/session.h"

namespace tablesync::sync {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

// Clocks differ a little, so only a date beyond this is worth a warning.
constexpr int64 kClockTolerance = USECS_PER_MINUTE;

std::string Evaluate(const std::string& expression, const pg::Values& parameters) {
  return pg::ExecutePrepared("SELECT " + expression, parameters).Single().value_or("");
}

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

pg::Value EffectiveLookback(const Plan& plan) {
  const pg::Type type = plan.column(*plan.cursor).type.Base();
  const pg::Value& given = plan.spec.lookback;
  if (!plan.CursorIsArithmetic()) {
    if (!given || core::Trim(*given) == "0") return std::nullopt;
    throw Error(sqlstate::kInvalidParameter, "a cursor of type " + type.Sql() + " has no lookback",
                "Leave lookback out, or choose a number, a date or a timestamp as the cursor.");
  }
  const bool is_time = type.IsDateOrTimestamp();
  const bool is_full = plan.spec.mode == core::Mode::kFull;
  if (!given) return is_full ? "0" : (is_time ? "1 hour" : "1000");
  try {
    const std::string distance =
        is_time ? TimeLookback(type.oid, *given)
                : CursorValue({static_cast<Oid>(type.IsInteger() ? INT8OID : NUMERICOID)}, *given,
                              "lookback");
    const std::string value = is_time ? "$1::interval" : "$1::numeric";
    if (Evaluate(value + " = '0'", {distance}) == "t") return "0";
    if (Evaluate(value + " < '0'", {distance}) == "t" || distance == "NaN" ||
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

pg::Value StepBack(const Plan& plan, const std::string& value, const std::string& distance) {
  const pg::Type type{plan.column(*plan.cursor).type.Base().oid};
  const std::string sign = plan.spec.Descending() ? " + " : " - ";
  if (type.IsDateOrTimestamp()) {
    return Evaluate("($1::" + type.Sql() + sign + "$2::interval)::" + type.Sql(),
                    {value, distance});
  }
  const std::string moved = Evaluate("$1::numeric" + sign + "$2::numeric", {value, distance});
  if (!type.IsInteger()) return moved;
  const int bits = 8 * pg::Call(get_typlen, type.oid) - 1;
  const bool fits =
      Evaluate("abs($1::numeric) < 2::numeric ^ $2::integer", {moved, std::to_string(bits)}) == "t";
  return fits ? pg::Value(moved) : std::nullopt;
}

pg::Value SmallestStep(pg::Type type) {
  if (type.IsInteger()) return "1";
  if (type.Base().oid == DATEOID) return "1 day";
  return type.IsDateOrTimestamp() ? pg::Value("1 microsecond") : std::nullopt;
}

Watermark::Watermark(const Plan& plan, const pg::Value& start)
    : type_{plan.column(*plan.cursor).type.Base().oid},
      column_(plan.column(*plan.cursor).name),
      ordering_(type_, InvalidOid),
      direction_(plan.spec.Descending() ? -1 : 1),
      by_value_(pg::Call(get_typbyval, type_.oid)) {
  if (start) value_ = type_.FromText(*start);
  if (type_.IsInteger()) return;
  lowest_ = type_.FromText("-infinity");
  if (type_.IsNumber()) {
    highest_ = type_.FromText("infinity");
    highest_is_usable_ = false;
    return;
  }
  const source::Clock now = plan.reader.Now();
  const auto at = [&](int64 delay) {
    const int64 time = (type_.oid == TIMESTAMPTZOID ? now.instant : now.wall_time) + delay;
    return type_.oid == DATEOID ? DateADTGetDatum(static_cast<DateADT>(time / USECS_PER_DAY))
                                : TimestampGetDatum(time);
  };
  highest_ = at(0);
  tolerated_ = at(kClockTolerance);
}

bool Watermark::IsUsable(Datum value) const {
  return !highest_ || (ordering_.Compare(value, *highest_) < static_cast<int>(highest_is_usable_) &&
                       ordering_.Compare(value, *lowest_) > 0);
}

bool Watermark::IsFurther(const std::string& left, const std::string& right) const {
  return direction_ * ordering_.Compare(type_.FromText(left), type_.FromText(right)) > 0;
}

void Watermark::Observe(Datum value) {
  if (value_ && direction_ * ordering_.Compare(value, *value_) <= 0) return;
  if (!IsUsable(value)) {
    future_values_ += static_cast<int64>(tolerated_ && ordering_.Compare(value, *tolerated_) > 0);
  } else if (by_value_) {
    value_ = value;
  } else {
    value_memory_.Reset();
    const pg::UseMemory use(value_memory_.get());
    value_ = pg::Call(datumCopy, value, false, -1);
  }
}

pg::Value Watermark::Text() const { return value_ ? type_.ToText(*value_) : pg::Value(); }

void Watermark::WarnOfFutureValues(const std::string& job) const {
  if (future_values_ == 0) return;
  pg::Warn("job " + core::Quoted(job) + ": cursor " + core::Quoted(column_) +
               " is in the future in " + std::to_string(future_values_) + " row(s)",
           "Correct them at the source, or they are read again by every run.",
           "They were synced, but do not move the watermark.");
}

}  // namespace tablesync::sync
