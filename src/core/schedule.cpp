#include "core/schedule.h"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <sstream>

#include "core/error.h"
#include "core/text.h"

namespace tablesync::core {
namespace {

constexpr std::chrono::seconds kFirstRetryDelay{10};
constexpr int kMostDoublings = 8;
constexpr int kMostReconnectDoublings = 5;
constexpr std::chrono::minutes kSkipPause{1};

bool IsNumber(const std::string& text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string::npos;
}

// Five words could also be an interval, as in '1 day 2 hours 00:30'.
bool LooksLikeCron(const std::string& text) {
  std::istringstream stream(text);
  const Names words{std::istream_iterator<std::string>(stream), {}};
  const auto numeric = [](const std::string& word) {
    return word.find_first_not_of("0123456789*,-/") == std::string::npos;
  };
  return (words.size() == 1 && text.size() > 1 && text[0] == '@' && std::isalpha(text[1]) != 0) ||
         text.find('*') != std::string::npos ||
         (words.size() > 2 && numeric(words[0]) && numeric(words[1]));
}

}  // namespace

void RefuseSchedule(std::string_view text, const std::string& why) {
  throw Error(
      sqlstate::kInvalidParameter, "invalid schedule " + Quoted(text),
      "Valid schedules look like 'manual', 'once', 'continuous', '15 minutes', '1.00:00:00', "
      "'30 2 * * 1-5' or '@daily'.",
      why);
}

std::string IntervalText(std::string_view text) {
  std::string trimmed = Trim(text);
  const std::size_t days_end = trimmed.find_first_of(".:");
  if (days_end == std::string::npos) return trimmed;
  const std::string days = trimmed.substr(0, days_end);
  const Names clock = Split(trimmed.substr(days_end + 1), ':');
  if (!IsNumber(days) || clock.size() != 3 || !std::all_of(clock.begin(), clock.end(), IsNumber)) {
    return trimmed;
  }
  return days + " days " + Join(clock, ":");
}

Schedule::Schedule(std::string_view text) {
  const std::string lower = Lower(Trim(text));
  if (lower == "manual") {
    kind_ = Kind::kManual;
  } else if (lower == "once") {
    kind_ = Kind::kOnce;
  } else if (lower == "continuous") {
    kind_ = Kind::kContinuous;
  } else if (LooksLikeCron(lower)) {
    kind_ = Kind::kCron;
    cron_.emplace(Trim(text));
  } else if (IsNumber(lower) && lower.find_first_not_of('0') != std::string::npos) {
    RefuseSchedule(text, "A number needs a unit.");
  } else {
    interval_ = IntervalText(text);
  }
}

bool Schedule::IsDue(std::optional<Instant> last_success, Instant now,
                     const Calendar& calendar) const {
  if (kind_ == Kind::kManual) return false;
  if (!last_success || kind_ == Kind::kContinuous) return true;
  if (kind_ == Kind::kOnce) return false;
  if (cron_) return cron_->NextAfter(*last_success, calendar) <= now;
  const Instant expiry = calendar.add(*last_success, interval_);
  return expiry == *last_success || expiry <= now;
}

std::optional<Instant> Schedule::NextTick(const Attempts& attempts,
                                          const Calendar& calendar) const {
  const Instant last = attempts.last_attempt.value_or(attempts.defined_at);
  if (kind_ == Kind::kManual ||
      (kind_ == Kind::kInterval && calendar.add(last, interval_) == last)) {
    return std::nullopt;
  }
  if (cron_) return cron_->NextAfter(last, calendar);
  if (!attempts.last_attempt) return attempts.defined_at;
  if (kind_ == Kind::kInterval) return calendar.add(last, interval_);
  if (attempts.last_success || attempts.consecutive_failures > 0) return std::nullopt;
  return last + kSkipPause;  // a `once` job that its decision function put off
}

std::optional<Instant> Schedule::NextRun(const Attempts& attempts, int retries,
                                         const Calendar& calendar) const {
  if (kind_ == Kind::kContinuous) {
    if (attempts.consecutive_failures == 0)
      return std::max(attempts.defined_at, attempts.last_finish);
    return attempts.last_finish +
           std::chrono::seconds(1U << static_cast<unsigned>(std::min(
                                    attempts.consecutive_failures - 1, kMostReconnectDoublings)));
  }
  const std::optional<Instant> tick = NextTick(attempts, calendar);
  if (attempts.failed_tries == 0 || attempts.failed_tries > retries) return tick;
  const unsigned doublings = std::min(attempts.failed_tries - 1, kMostDoublings);
  const Instant retry = attempts.last_finish + kFirstRetryDelay * (1U << doublings);
  return tick ? std::min(*tick, retry) : retry;
}

}  // namespace tablesync::core
