#include "core/job_options.h"

#include <algorithm>

#include "core/error.h"

namespace tablesync::core {

const std::vector<JobOption>& JobOptions() {
  using enum Holds;
  using enum Invalidates;
  using enum Mode;
  using enum OptionType;
  static const std::vector<JobOption> options{
      // name, type, what a change invalidates, the modes that it fits, choices, what it holds
      {"source", kText, kWatermark},
      {"query", kText, kWatermark, {}, {}, kSql},
      {"server", kText, kWatermark},
      {"filter", kText, kWatermark, {}, {}, kSql},
      {"target", kText, kCheckpoint},
      {"mode", kKeyword, kWatermark, {}, {"mirror", "full", "append", "upsert", "history"}},
      {"columns", kText, kXidState, {}, {}, kColumns},
      {"except_columns", kText, kXidState, {}, {}, kColumns},
      {"key", kText, kWatermark, {}, {}, kColumns},
      {"transport", kKeyword, kXidState, {}, {"auto", "fdw"}},
      {"cursor", kText, kWatermark, {}, {}, kColumns},
      {"start_value", kText, kWatermark},
      {"comparator", kKeyword, kWatermark, {}, {">", ">=", "<", "<="}},
      {"lookback", kText, kXidState},
      {"max_rows", kNumber, kXidState},
      {"chunk_size", kNumber, kXidState},
      {"cleanup", kKeyword, kXidState, {kFull}, {"delete", "truncate", "drop"}},
      {"on_delete", kKeyword, kWatermark, {kMirror, kHistory}, {"delete", "mark", "keep"}},
      {"update_columns", kText, kWatermark, {kMirror, kUpsert}, {}, kColumns},
      {"invert_update_columns", kFlag, kWatermark},
      {"track_columns", kText, kXidState, {kHistory}, {}, kColumns},
      {"period_columns", kText, kXidState, {kHistory}},
      {"constants", kJson, kCheckpoint},
      {"truncate_text", kFlag, kWatermark},
      {"invalid_char", kText, kWatermark},
      {"on_schema_change", kKeyword, kXidState, {}, {"evolve", "fail", "ignore"}},
      {"after_sql", kText, kXidState, {}, {}, kSql},
      {"verify_count", kFlag, kXidState},
      {"max_delete_percent", kNumber, kXidState},
      {"schedule", kText, kNothing},
      {"decision", kText, kNothing},
      {"timeout", kInterval, kNothing},
      {"time_zone", kText, kWatermark},
      {"retries", kNumber, kNothing},
      {"enabled", kFlag, kNothing, {}, {"true", "false"}},
      {"job_group", kText, kXidState},
      {"naming", kKeyword, kXidState, {}, {"keep", "lower", "snake_case"}},
      {"rename", kJson, kXidState},
      {"transform", kJson, kXidState, {}, {}, kSql},
      {"synced_at", kText, kXidState},
      {"indexes", kKeyword, kXidState, {}, {"key", "all"}},
      {"on_bad_row", kKeyword, kXidState, {}, {"fail", "set_aside"}},
      {"max_age", kInterval, kNothing},
      {"recheck_every", kInterval, kNothing},
  };
  return options;
}

const JobOption& JobOptionNamed(std::string_view name) {
  for (const JobOption& option : JobOptions()) {
    if (option.name == name) return option;
  }
  throw Error(sqlstate::kInternal, "the table of options lacks " + std::string(name));
}

std::string ModeName(Mode mode) {
  return JobOptionNamed("mode").choices[static_cast<std::size_t>(mode)];
}

bool Fits(const JobOption& option, Mode mode) {
  return option.modes.empty() ||
         std::find(option.modes.begin(), option.modes.end(), mode) != option.modes.end();
}

void SpellOptions(Options& options, Mode mode) {
  for (const JobOption& option : JobOptions()) {
    if (!Fits(option, mode)) continue;
    if (option.type == OptionType::kKeyword) {
      options[option.name] = option.choices[JobKeyword<std::size_t>(options, option.name)];
    } else if (option.type == OptionType::kFlag) {
      options.emplace(option.name, option.choices.empty() ? "false" : option.choices[0]);
    }
  }
}

bool HasSql(const Options& options, bool shaping_rows) {
  return std::any_of(JobOptions().begin(), JobOptions().end(), [&](const JobOption& option) {
    return option.holds == Holds::kSql && options.contains(option.name) &&
           (!shaping_rows || option.invalidates >= Invalidates::kWatermark);
  });
}

Invalidates InvalidatedBy(const Options& before, const Options& after) {
  Invalidates most = Invalidates::kNothing;
  for (const JobOption& option : JobOptions()) {
    if (Find(before, option.name) != Find(after, option.name))
      most = std::max(most, option.invalidates);
  }
  return most;
}

}  // namespace tablesync::core
