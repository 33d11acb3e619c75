#include "core/schedule.h"

#include <gtest/gtest.h>

#include <vector>

#include "core/error.h"

namespace tablesync::core {
namespace {

using std::chrono::hours;
using std::chrono::minutes;
using std::chrono::seconds;

Instant Utc(int month, int day, int hour, int minute = 0) {
  return std::chrono::sys_days(std::chrono::year(2024) / month / day) + hours(hour) +
         minutes(minute);
}

// Intervals are a number of minutes.
Calendar NewYork() {
  return {[](Instant now) { return hours(now >= Utc(3, 10, 7) && now < Utc(11, 3, 6) ? -4 : -5); },
          [](Instant start, const std::string& interval) {
            return start + minutes(std::stoi(interval));
          }};
}

std::vector<Instant> Ticks(const char* rule, Instant after, int count) {
  std::vector<Instant> ticks;
  while (count-- > 0) ticks.push_back(after = Cron(rule).NextAfter(after, NewYork()));
  return ticks;
}

TEST(Cron, FiresOnceADayWhenClocksGoForward) {
  EXPECT_EQ(Ticks("30 2 * * *", Utc(3, 9, 0), 3),
            (std::vector{Utc(3, 9, 7, 30), Utc(3, 10, 7), Utc(3, 11, 6, 30)}));
  EXPECT_EQ(Ticks("30 1 * * *", Utc(3, 9, 0), 3),
            (std::vector{Utc(3, 9, 6, 30), Utc(3, 10, 6, 30), Utc(3, 11, 5, 30)}));
}

TEST(Cron, FiresOnceADayWhenClocksGoBack) {
  EXPECT_EQ(Ticks("30 1 * * *", Utc(11, 2, 0), 3),
            (std::vector{Utc(11, 2, 5, 30), Utc(11, 3, 5, 30), Utc(11, 4, 6, 30)}));
  EXPECT_EQ(Ticks("30 2 * * *", Utc(11, 2, 0), 3),
            (std::vector{Utc(11, 2, 6, 30), Utc(11, 3, 7, 30), Utc(11, 4, 7, 30)}));
}

TEST(Cron, AnHourlyRuleFollowsTheClock) {
  EXPECT_EQ(Ticks("@hourly", Utc(11, 3, 4), 3),
            (std::vector{Utc(11, 3, 5), Utc(11, 3, 6), Utc(11, 3, 7)}));
}

TEST(Cron, ReadsNamesRangesAndSteps) {
  EXPECT_EQ(Ticks("0 0 * JAN sat-Sunday", Utc(1, 1, 0), 3),
            (std::vector{Utc(1, 6, 5), Utc(1, 7, 5), Utc(1, 13, 5)}));
  EXPECT_EQ(Ticks("10/25,11 9 * * *", Utc(1, 1, 0), 3),
            (std::vector{Utc(1, 1, 14, 10), Utc(1, 1, 14, 11), Utc(1, 1, 14, 35)}));
  EXPECT_EQ(Ticks("0 0 2 * 5", Utc(1, 1, 0), 2), (std::vector{Utc(1, 2, 5), Utc(1, 5, 5)}));
  EXPECT_EQ(Ticks("0 0 29 2 *", Utc(1, 1, 0), 1), std::vector{Utc(2, 29, 5)});
}

TEST(Schedule, RefusesMalformedText) {
  for (const char* text : {"* * * *", "60 * * * *", "* * * * * *", "0 0 30 2 *", "5-1 * * * *",
                           "*/0 * * * *", "@reboot", "15"}) {
    EXPECT_THROW(Schedule{text}, Error) << text;
  }
}

TEST(Schedule, ReadsDaysBeforeAClock) {
  EXPECT_EQ(Schedule(" 1.02:03:04 ").interval(), "1 days 02:03:04");
  EXPECT_EQ(Schedule("1:02:03:04").interval(), "1 days 02:03:04");
  EXPECT_EQ(Schedule("02:03:04.5").interval(), "02:03:04.5");
  EXPECT_EQ(Schedule("1.5 hours").interval(), "1.5 hours");
}

TEST(Schedule, IsDueByTheLastSuccess) {
  const Instant noon = Utc(1, 1, 12);
  EXPECT_FALSE(Schedule("manual").IsDue({}, noon, NewYork()));
  EXPECT_TRUE(Schedule("once").IsDue({}, noon, NewYork()));
  EXPECT_FALSE(Schedule("once").IsDue(noon, noon + hours(999), NewYork()));
  EXPECT_FALSE(Schedule("5 min").IsDue(noon, noon + minutes(4), NewYork()));
  EXPECT_TRUE(Schedule("5 min").IsDue(noon, noon + minutes(5), NewYork()));
  EXPECT_TRUE(Schedule("0").IsDue(noon, noon, NewYork()));
  EXPECT_TRUE(Schedule("@hourly").IsDue(noon - minutes(1), noon, NewYork()));
}

TEST(Schedule, RunsByTheLastAttempt) {
  const Instant noon = Utc(1, 1, 12);
  Attempts attempts{noon};
  EXPECT_EQ(Schedule("5 min").NextRun(attempts, 3, NewYork()), noon);
  EXPECT_EQ(Schedule("@hourly").NextRun(attempts, 3, NewYork()), noon + hours(1));
  EXPECT_EQ(Schedule("0").NextRun(attempts, 3, NewYork()), std::nullopt);
  attempts.last_attempt = noon + hours(7);
  EXPECT_EQ(Schedule("5 min").NextRun(attempts, 3, NewYork()), noon + hours(7) + minutes(5));
}

TEST(Schedule, RetriesWithGrowingDelaysThenWaitsForTheTick) {
  const Instant noon = Utc(1, 1, 12);
  const auto after_failures = [&](const char* text, int failures) {
    return Schedule(text).NextRun({noon, {}, noon, noon, failures, failures}, 3, NewYork());
  };
  EXPECT_EQ(after_failures("60 min", 1), noon + seconds(10));
  EXPECT_EQ(after_failures("60 min", 3), noon + seconds(40));
  EXPECT_EQ(after_failures("60 min", 4), noon + hours(1));
  EXPECT_EQ(after_failures("once", 3), noon + seconds(40));
  EXPECT_EQ(after_failures("once", 4), std::nullopt);
}

}  // namespace
}  // namespace tablesync::core
