#include "read/watermark.h"

namespace tablesync::read {
namespace {

// Clocks differ a little, so only a date beyond this is worth a warning.
constexpr int64 kClockTolerance = USECS_PER_MINUTE;

}  // namespace

pg::Value StepBack(const Plan& plan, const std::string& value, const std::string& distance) {
  const pg::Type type = plan.CursorType();
  const std::string sign = plan.spec.Descending() ? " + " : " - ";
  if (type.IsDateOrTimestamp()) {
    return pg::Evaluate("($1::" + type.Sql() + sign + "$2::interval)::" + type.Sql(),
                        {value, distance});
  }
  const std::string moved = pg::Evaluate("$1::numeric" + sign + "$2::numeric", {value, distance});
  if (!type.IsInteger()) return moved;
  const int bits = 8 * pg::Call(get_typlen, type.oid) - 1;
  const bool fits = pg::Evaluate("abs($1::numeric) < 2::numeric ^ $2::integer",
                                 {moved, std::to_string(bits)}) == "t";
  return fits ? pg::Value(moved) : std::nullopt;
}

pg::Value SmallestStep(pg::Type type) {
  if (type.IsInteger()) return "1";
  if (type.Base().oid == DATEOID) return "1 day";
  return type.IsDateOrTimestamp() ? pg::Value("1 microsecond") : std::nullopt;
}

Watermark::Watermark(const Plan& plan, source::Clock now, const pg::Value& start)
    : type_(plan.CursorType()),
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

}  // namespace tablesync::read
