#include "run/due.h"

#include "catalog/checkpoints.h"
#include "core/schedule.h"
#include "pg/session.h"

namespace tablesync::run {
namespace {

using core::Error;
using core::Instant;
using job::Job;
namespace sqlstate = core::sqlstate;

Instant ToInstant(TimestampTz time) {
  return Instant(std::chrono::microseconds(time + pg::kUnixToServerEpoch));
}

std::optional<Instant> ToInstant(std::optional<TimestampTz> time) {
  return time ? std::optional(ToInstant(*time)) : std::nullopt;
}

TimestampTz ToTimestamp(Instant instant) {
  return instant.time_since_epoch().count() - pg::kUnixToServerEpoch;
}

core::Calendar CalendarOf(const Job& job) {
  // A group's schedule is in the group's zone.
  const bool from_group = job.LevelOf("schedule") == job::Level::kGroup;
  const std::string zone = (from_group ? *job.group : job.definition).time_zone();
  const pg_tz* rules = pg::Call(pg_tzset, zone.c_str());
  if (rules == nullptr) {
    throw Error(sqlstate::kInvalidParameter, "unknown time zone " + core::Quoted(zone),
                "Alter time_zone to a name in pg_timezone_names.");
  }
  return {.utc_offset =
              [rules](Instant instant) {
                const pg_time_t seconds =
                    std::chrono::floor<std::chrono::seconds>(instant).time_since_epoch().count();
                return std::chrono::seconds(pg_localtime(&seconds, rules)->tm_gmtoff);
              },
          .add =
              [zone](Instant instant, const std::string& interval) {
                const pg::Settings in_zone({{"TimeZone", zone}, {"IntervalStyle", "postgres"}});
                return ToInstant(pg::AddInterval(ToTimestamp(instant), interval));
              }};
}

core::Schedule ScheduleOf(const Job& job) {
  return core::Schedule(
      job.Inherited("schedule").value_or(job.HasInstances() ? "1 day" : "manual"));
}

}  // namespace

bool IsDue(const Job& job, const std::string& instance) {
  return ScheduleOf(job).IsDue(
      ToInstant(catalog::LoadCheckpoint(job.name(), instance).last_success),
      ToInstant(GetCurrentTimestamp()), CalendarOf(job));
}

bool IsContinuous(const Job& job) {
  return ScheduleOf(job).kind() == core::Schedule::Kind::kContinuous;
}

bool IsFrequent(const Job& job) {
  const core::Schedule schedule = ScheduleOf(job);
  if (schedule.kind() != core::Schedule::Kind::kInterval || job.HasInstances() || job.IsPaused())
    return false;
  const Instant now = ToInstant(GetCurrentTimestamp());
  const Instant next = CalendarOf(job).add(now, schedule.interval());
  return next > now && next <= now + std::chrono::minutes(1);
}

std::optional<TimestampTz> NextRun(const Job& job, const catalog::History& history) {
  if (job.HasInstances() || job.IsPaused()) return std::nullopt;
  const auto last_success = catalog::LoadCheckpoint(job.name(), "").last_success;
  const core::Attempts attempts{
      .defined_at = ToInstant(job.definition.defined_at),
      .last_success = ToInstant(last_success),
      .last_attempt = ToInstant(std::max(history.last_attempt, last_success)),
      .last_finish = ToInstant(history.last_finish.value_or(0)),
      .consecutive_failures = history.consecutive_failures,
      .failed_tries = history.failed_tries};
  const auto next = ScheduleOf(job).NextRun(attempts, job.definition.retries(), CalendarOf(job));
  return next ? std::optional(ToTimestamp(*next)) : std::nullopt;
}

}  // namespace tablesync::run
