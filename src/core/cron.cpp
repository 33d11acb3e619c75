#include <charconv>
#include <iterator>
#include <map>
#include <sstream>

#include "core/schedule.h"
#include "core/text.h"

namespace tablesync::core {
namespace {

using std::chrono::days;
using std::chrono::floor;
using std::chrono::hours;
using std::chrono::minutes;

// No zone has moved its clocks by more than this for a season.
constexpr hours kLongestRepeat{3};

struct FieldRule {
  std::string name;
  int lowest;
  int highest;
  Names words;  // for lowest, lowest + 1, ...
};

int ParseValue(const std::string& text, const FieldRule& rule, std::string_view whole) {
  for (std::size_t i = 0; i < rule.words.size(); ++i) {
    if (text.size() >= 3 && rule.words[i].starts_with(text)) {
      return rule.lowest + static_cast<int>(i);
    }
  }
  int value = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr != end || value < rule.lowest ||
      value > rule.highest) {
    RefuseSchedule(whole, "The " + rule.name + " " + Quoted(text) + " is not from " +
                              std::to_string(rule.lowest) + " to " + std::to_string(rule.highest) +
                              ".");
  }
  return value;
}

std::bitset<60> ParseField(const std::string& text, const FieldRule& rule, std::string_view whole) {
  std::bitset<60> field;
  for (const std::string& item : Split(text, ',')) {
    const Names stepped = Split(item, '/');
    const Names ends = Split(stepped[0], '-');
    if (stepped.size() > 2 || ends.size() > 2) {
      RefuseSchedule(whole, "The " + rule.name + " " + Quoted(item) + " is malformed.");
    }
    const bool has_step = stepped.size() == 2;
    const int step =
        has_step ? ParseValue(stepped[1], {"step", 1, rule.highest + 1, {}}, whole) : 1;
    int first = rule.lowest;
    int last = rule.highest;
    if (stepped[0] != "*") {
      first = ParseValue(ends[0], rule, whole);
      if (ends.size() == 2 || !has_step) last = ParseValue(ends.back(), rule, whole);
    }
    if (last == 0 && first > 0 && !rule.words.empty()) last = rule.highest;  // as in sat-sun
    if (first > last) RefuseSchedule(whole, "The range " + Quoted(item) + " runs backwards.");
    for (int value = first; value <= last; value += step) field.set(value);
  }
  return field;
}

Names Fields(std::string_view text) {
  const std::map<std::string, std::string> shorthands{
      {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
      {"@weekly", "0 0 * * 0"},  {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
      {"@annually", "0 0 1 1 *"}};
  const auto shorthand = shorthands.find(Lower(text));
  std::istringstream stream(shorthand == shorthands.end() ? Lower(text) : shorthand->second);
  Names fields{std::istream_iterator<std::string>(stream), {}};
  if (fields.size() != 5) {
    RefuseSchedule(text, "A cron rule has five fields: minute, hour, day, month and weekday.");
  }
  return fields;
}

}  // namespace

Cron::Cron(std::string_view text) {
  const Names fields = Fields(text);
  const Names months{"january", "february", "march",     "april",   "may",      "june",
                     "july",    "august",   "september", "october", "november", "december"};
  const Names weekdays{"sunday",   "monday", "tuesday", "wednesday",
                       "thursday", "friday", "saturday"};
  minutes_ = ParseField(fields[0], {"minute", 0, 59, {}}, text);
  hours_ = ParseField(fields[1], {"hour", 0, 23, {}}, text);
  days_ = ParseField(fields[2], {"day", 1, 31, {}}, text);
  months_ = ParseField(fields[3], {"month", 1, 12, months}, text);
  weekdays_ = ParseField(fields[4], {"weekday", 0, 7, weekdays}, text);
  if (weekdays_[7]) weekdays_.set(0);
  either_day_ = fields[2][0] != '*' && fields[4][0] != '*';

  // The calendar repeats its weekdays and leap days every 28 years.
  const std::chrono::sys_days start{std::chrono::year(2000) / 1 / 1};
  for (days offset{0}; offset < days(28 * 366); ++offset) {
    if (MatchesDay(start + offset)) return;
  }
  RefuseSchedule(text, "That day never comes.");
}

bool Cron::MatchesDay(std::chrono::sys_days day) const {
  const std::chrono::year_month_day date{day};
  const bool by_date = days_[static_cast<unsigned>(date.day())];
  const bool by_weekday = weekdays_[std::chrono::weekday(day).c_encoding()];
  return months_[static_cast<unsigned>(date.month())] &&
         (either_day_ ? by_date || by_weekday : by_date && by_weekday);
}

bool Cron::Matches(Instant wall_time) const {
  const auto day = floor<days>(wall_time);
  const auto minute = floor<minutes>(wall_time - day).count();
  return minutes_[minute % 60] && hours_[minute / 60] && MatchesDay(day);
}

Instant Cron::NextAfter(Instant after, const Calendar& calendar) const {
  const auto wall = [&](Instant instant) { return instant + calendar.utc_offset(instant); };
  const bool follows_clock = hours_.count() == 24;
  for (Instant now = floor<minutes>(after) + minutes(1);; now += minutes(1)) {
    const Instant wall_now = wall(now);
    const auto today = floor<days>(wall_now);
    if (Matches(wall_now)) {
      const auto set_back = calendar.utc_offset(now - kLongestRepeat) - calendar.utc_offset(now);
      if (follows_clock || set_back.count() <= 0 || wall(now - set_back) != wall_now) return now;
    }
    for (Instant skipped = wall(now - minutes(1)) + minutes(1);
         !follows_clock && skipped < wall_now; skipped += minutes(1)) {
      if (Matches(skipped)) return now;
    }
    if (!MatchesDay(today) && wall_now - today < hours(20)) {
      now += hours(21) - floor<minutes>(wall_now - today);
    }
  }
}

}  // namespace tablesync::core
