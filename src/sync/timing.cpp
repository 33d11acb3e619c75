#include "sync/timing.h"

#include "pg/relation.h"
#include "pg/session.h"

namespace tablesync::sync {
namespace {

using core::Error;
using core::Instant;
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
  const bool from_group = job.Origin("schedule").starts_with("group");
  const std::string zone =
      *(from_group && job.group ? *job.group : job.definition).Option("time_zone");
  const pg_tz* rules = pg::Call(pg_tzset, zone.c_str());
  if (rules == nullptr) {
    throw Error(sqlstate::kInvalidParameter, "unknown time zone " + core::Quoted(zone),
                "Alter time_zone to a name in pg_timezone_names.");
  }
  return {[rules](Instant instant) {
            const pg_time_t seconds =
                std::chrono::floor<std::chrono::seconds>(instant).time_since_epoch().count();
            return std::chrono::seconds(pg_localtime(&seconds, rules)->tm_gmtoff);
          },
          [zone](Instant instant, const std::string& interval) {
            const pg::Settings in_zone({{"TimeZone", zone}, {"IntervalStyle", "postgres"}});
            return ToInstant(pg::AddInterval(ToTimestamp(instant), interval));
          }};
}

core::Schedule ScheduleOf(const Job& job) {
  return core::Schedule(
      job.Inherited("schedule").value_or(job.HasInstances() ? "1 day" : "manual"));
}

// Negative, zero or positive. Also fails for an interval that reaches beyond the calendar.
int SignOf(const std::string& interval) {
  const TimestampTz now = GetCurrentTimestamp();
  const TimestampTz then = pg::AddInterval(now, interval);
  return TIMESTAMP_NOT_FINITE(then) || then < now ? -1 : static_cast<int>(then > now);
}

void CheckSchedule(std::string& text) {
  const core::Schedule schedule(text);
  if (schedule.kind() != core::Schedule::Kind::kInterval) {
    text = core::Lower(core::Trim(text));
    return;
  }
  int sign = 0;
  try {
    sign = SignOf(schedule.interval());
  } catch (const Error& error) {
    if (!error.sqlstate.starts_with("22")) throw;
    core::RefuseSchedule(text, "It is no keyword, interval or cron rule.");
  }
  if (sign < 0) core::RefuseSchedule(text, "An interval cannot be negative or infinite.");
  text = core::Trim(text);
}

// The function that takes a context is preferred, unless the user wrote the other.
std::string ResolveDecision(const std::string& typed) {
  const std::string text = core::Trim(typed);
  const std::size_t open = text.ends_with(')') ? text.rfind('(') : text.size();
  const std::string name = text.substr(0, open);
  core::Names signatures{"(jsonb)", "()"};
  if (open < text.size() && core::Trim(text.substr(open + 1)) == ")")
    std::swap(signatures[0], signatures[1]);
  for (const std::string& signature : signatures) {
    const pg::Value found = pg::ExecutePrepared(R"(
        SELECT pg_catalog.format('%I.%I', n.nspname, p.proname)
        FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
        WHERE p.oid = pg_catalog.to_regprocedure($1) AND p.prokind = 'f' AND NOT p.proretset
          AND p.prorettype = 'pg_catalog.bool'::pg_catalog.regtype
          AND pg_catalog.has_function_privilege(p.oid, 'EXECUTE'))",
                                                {name + signature})
                                .Single();
    if (found) return *found + signature;
  }
  throw Error(sqlstate::kUndefinedFunction, "decision function " + text + " does not exist",
              "It must return boolean, take no argument or one jsonb, and be yours to call.");
}

}  // namespace

void CheckTiming(core::Options& options) {
  if (options.contains("schedule")) CheckSchedule(options["schedule"]);
  if (options.contains("decision")) options["decision"] = ResolveDecision(options["decision"]);
  if (options.contains("timeout")) {
    options["timeout"] = core::IntervalText(options["timeout"]);
    if (SignOf(options["timeout"]) <= 0) {
      throw Error(sqlstate::kInvalidParameter, "timeout must be longer than zero",
                  "Give an interval such as '10 minutes', or leave it out.");
    }
  }
  if (options.contains("time_zone")) {
    // An offset such as +02 would be read with the POSIX sign, which is the opposite one.
    const std::string typed = core::Trim(options["time_zone"]);
    pg_tz* zone =
        typed.find_first_of("+-") < typed.find('/') || typed.empty() || std::isdigit(typed[0]) != 0
            ? nullptr
            : pg::Call(pg_tzset, typed.c_str());
    if (zone == nullptr) {
      throw Error(sqlstate::kInvalidParameter, "unknown time zone " + core::Quoted(typed),
                  "Use a name in pg_timezone_names, such as 'UTC' or 'America/New_York'.");
    }
    options["time_zone"] = pg_get_timezone_name(zone);
  }
}

bool IsDue(const Job& job, const std::string& instance) {
  return ScheduleOf(job).IsDue(ToInstant(catalog::LoadPosition(job.name(), instance).last_success),
                               ToInstant(GetCurrentTimestamp()), CalendarOf(job));
}

std::optional<TimestampTz> NextRun(const Job& job, const catalog::History& history) {
  if (job.HasInstances() || job.definition.Option("enabled") == "false") return std::nullopt;
  const auto last_success = catalog::LoadPosition(job.name(), "").last_success;
  const core::Attempts attempts{ToInstant(job.definition.defined_at),
                                ToInstant(last_success),
                                ToInstant(std::max(history.last_attempt, last_success)),
                                ToInstant(history.last_finish.value_or(0)),
                                history.consecutive_failures,
                                history.failed_tries};
  const auto next = ScheduleOf(job).NextRun(attempts, std::stoi(*job.definition.Option("retries")),
                                            CalendarOf(job));
  return next ? std::optional(ToTimestamp(*next)) : std::nullopt;
}

bool IsAllowed(const Job& job, const pg::Value& instance, const std::string& sync_mode) {
  const pg::Value decision = job.Inherited("decision");
  if (!decision) return true;
  const auto last_success = catalog::LoadPosition(job.name(), instance.value_or("")).last_success;
  const std::string context = decision->ends_with("()")
                                  ? ""
                                  : "jsonb_build_object('job', $1, 'instance', $2, 'sync_mode', $3,"
                                    " 'last_success', $4::timestamptz)";
  const pg::Value answer = pg::Execute("SELECT " + decision->substr(0, decision->rfind('(')) + "(" +
                                           context + ")::boolean",
                                       {job.name(), instance, sync_mode,
                                        last_success ? pg::TimeText(*last_success) : pg::Value()})
                               .Single();
  return answer != "f";
}

}  // namespace tablesync::sync
