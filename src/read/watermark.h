// Arithmetic on a cursor's values, and the watermark that follows them.
#pragma once

#include "read/context.h"

namespace tablesync::read {

// `value` moved against the direction of reading. Nothing if that leaves the type's range.
pg::Value StepBack(const Plan& plan, const std::string& value, const std::string& distance);

// The distance between neighbouring values, for the types that have one.
pg::Value SmallestStep(pg::Type type);

// Follows the furthest value of an arithmetic cursor that is finite and not in the future.
class Watermark : pg::NonCopyable {
 public:
  // `now` is the source's time.
  Watermark(const Plan& plan, source::Clock now, const pg::Value& start);

  void Observe(Datum value);
  [[nodiscard]] bool IsUsable(Datum value) const;
  [[nodiscard]] bool IsFurther(const std::string& left, const std::string& right) const;

  [[nodiscard]] pg::Value Text() const;
  [[nodiscard]] std::string LatestUsable() const { return type_.ToText(*highest_); }
  void WarnOfFutureValues(const std::string& job) const;

 private:
  pg::Type type_;
  std::string column_;
  pg::Ordering ordering_;
  int direction_;
  bool by_value_;
  std::optional<Datum> lowest_, highest_;  // the bounds of usable values; none for an integer
  std::optional<Datum> tolerated_;         // a date beyond this is worth a warning
  bool highest_is_usable_ = true;
  std::optional<Datum> value_;
  pg::Arena value_memory_;
  int64 future_values_ = 0;
};

}  // namespace tablesync::read
