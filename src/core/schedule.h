// Schedules, and when they make a job due. Time and zone are passed in.
#pragma once

#include <bitset>
#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace tablesync::core {

using Instant = std::chrono::sys_time<std::chrono::microseconds>;

// What a schedule needs to know about its time zone.
struct Calendar {
  std::function<std::chrono::seconds(Instant)> utc_offset;
  std::function<Instant(Instant, const std::string& interval)> add;
};

class Cron {
 public:
  explicit Cron(std::string_view text);

  // A fixed time that a clock change skips fires at the change, and one that it repeats fires
  // the first time. A rule for every hour follows the clock.
  [[nodiscard]] Instant NextAfter(Instant after, const Calendar& calendar) const;

 private:
  using Field = std::bitset<60>;

  [[nodiscard]] bool MatchesDay(std::chrono::sys_days day) const;
  [[nodiscard]] bool Matches(Instant wall_time) const;

  Field minutes_, hours_, days_, months_, weekdays_;
  bool either_day_ = false;
};

struct Attempts {
  Instant defined_at;
  std::optional<Instant> last_success;  // when it began
  std::optional<Instant> last_attempt;  // when it began
  Instant last_finish;
  int consecutive_failures = 0;
  int failed_tries = 0;  // background failures since the last tick
};

class Schedule {
 public:
  enum class Kind { kManual, kOnce, kInterval, kCron, kContinuous };

  // Any text that is no keyword or cron rule is taken for an interval, which the caller checks.
  explicit Schedule(std::string_view text);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] const std::string& interval() const { return interval_; }

  // For callers who ask for a run unless the last success is still fresh.
  [[nodiscard]] bool IsDue(std::optional<Instant> last_success, Instant now,
                           const Calendar& calendar) const;

  // When the scheduler runs the job next, if ever.
  [[nodiscard]] std::optional<Instant> NextRun(const Attempts& attempts, int retries,
                                               const Calendar& calendar) const;

 private:
  [[nodiscard]] std::optional<Instant> NextTick(const Attempts& attempts,
                                                const Calendar& calendar) const;

  Kind kind_ = Kind::kInterval;
  std::string interval_;
  std::optional<Cron> cron_;
};

// Rewrites D.HH:MM:SS and D:HH:MM:SS as the server reads intervals. Other text is only trimmed.
std::string IntervalText(std::string_view text);

[[noreturn]] void RefuseSchedule(std::string_view text, const std::string& why);

}  // namespace tablesync::core
