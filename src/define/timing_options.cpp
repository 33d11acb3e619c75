#include "define/timing_options.h"

#include "core/job_options.h"
#include "core/schedule.h"
#include "pg/spi.h"

namespace tablesync::define {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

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
  for (const core::JobOption& option : core::JobOptions()) {
    if (option.type != core::OptionType::kInterval || !options.contains(option.name)) continue;
    options[option.name] = core::IntervalText(options[option.name]);
    if (SignOf(options[option.name]) <= 0) {
      throw Error(sqlstate::kInvalidParameter, option.name + " must be longer than zero",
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

}  // namespace tablesync::define
