#include "core/date_time.h"

namespace tablesync::core {

std::optional<std::chrono::sys_time<std::chrono::microseconds>> ParseDateTime(
    std::string_view text) {
  // Digits that the text stops short of are zero.
  const auto part = [&](std::size_t start, std::size_t length) {
    int number = 0;
    for (std::size_t at = start; at < start + length; ++at) {
      number = number * 10 + (at < text.size() ? text[at] - '0' : 0);
    }
    return number;
  };
  const std::chrono::year_month_day date{
      std::chrono::year(part(0, 4)), std::chrono::month(part(5, 2)), std::chrono::day(part(8, 2))};
  if (!date.ok() || date.year() < std::chrono::year(1)) return std::nullopt;
  return std::chrono::sys_days(date) + std::chrono::hours(part(11, 2)) +
         std::chrono::minutes(part(14, 2)) + std::chrono::seconds(part(17, 2)) +
         std::chrono::microseconds(part(20, 6));
}

}  // namespace tablesync::core
