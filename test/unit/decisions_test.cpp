// The engine's decisions: what a mode means, how a run reads, and what an altered option
// invalidates.

#include <gtest/gtest.h>

#include <fstream>
#include <regex>

#include "core/job_spec.h"
#include "core/read_method.h"

namespace tablesync::core {
namespace {

using enum OnAbsent;
using enum OnChanged;

WritePolicy Policy(const std::string& mode, const std::string& on_delete = "") {
  Options options{{"source", "s"}, {"target", "t"}, {"mode", mode}};
  if (!on_delete.empty()) options["on_delete"] = on_delete;
  return JobSpec(options).policy;
}

TEST(WritePolicy, SaysWhatEachModeMeans) {
  EXPECT_EQ(Policy("mirror"), (WritePolicy{false, kUpdate, kDelete}));
  EXPECT_EQ(Policy("mirror", "mark"), (WritePolicy{false, kUpdate, kMark}));
  EXPECT_EQ(Policy("full"), (WritePolicy{true, kUpdate, kDelete}));
  EXPECT_EQ(Policy("append"), (WritePolicy{false, kIgnore, kKeep}));
  EXPECT_EQ(Policy("upsert"), (WritePolicy{false, kUpdate, kKeep}));
  EXPECT_EQ(Policy("history"), (WritePolicy{false, kNewVersion, kClose}));
  EXPECT_EQ(Policy("history", "keep"), (WritePolicy{false, kNewVersion, kKeep}));
}

TEST(WritePolicy, ImpliesADeleteMode) {
  EXPECT_EQ(Policy("full").ImpliedDeleteMode(), DeleteMode::kAll);
  EXPECT_EQ(Policy("mirror", "mark").ImpliedDeleteMode(), DeleteMode::kNonUpdated);
  EXPECT_EQ(Policy("history").ImpliedDeleteMode(), DeleteMode::kNonUpdated);
  EXPECT_EQ(Policy("history", "keep").ImpliedDeleteMode(), DeleteMode::kOff);
  EXPECT_EQ(Policy("append").ImpliedDeleteMode(), DeleteMode::kOff);
}

// One letter for each mode: Load, by loG, by Xid, by Comparison, or by cursor (Window).
std::string Methods(const ReadFacts& facts, bool xids_are_valid, bool log_is_valid = false) {
  std::string letters;
  for (const char* mode : {"mirror", "full", "append", "upsert", "history"}) {
    letters += "LGXCW"[static_cast<int>(
        ChooseReadMethod(Policy(mode), facts, {.log = log_is_valid, .xids = xids_are_valid}))];
  }
  return letters;
}

TEST(ReadMethod, FollowsItsTruthTable) {
  EXPECT_EQ(Methods({.has_key = true}, true), "XCXXX");
  EXPECT_EQ(Methods({.has_key = true}, false), "CCCCC");
  EXPECT_EQ(Methods({.has_key = true}, true, true), "GCGGG");
  EXPECT_EQ(Methods({.has_key = true, .target_is_empty = true}, false, true), "LLLLL");
  EXPECT_EQ(Methods({.has_key = true, .is_alone = false}, false, true), "CCCCC");
  EXPECT_EQ(Methods({}, false, true), "CLLCC");
  EXPECT_EQ(Methods({.has_key = true, .target_is_empty = true}, true), "LLLLL");
  EXPECT_EQ(Methods({.has_key = true, .is_alone = false}, true), "CCCCC");
  EXPECT_EQ(Methods({.has_key = true, .delete_mode = DeleteMode::kAll}, true), "CCCCC");
  EXPECT_EQ(Methods({.has_key = true, .delete_mode = DeleteMode::kNonUpdated}, true), "XCXXX");
  EXPECT_EQ(Methods({.has_key = true, .window_is_complete = false}, true), "WWWWW");
  EXPECT_EQ(Methods({.has_key = true, .has_cursor = true}, true), "CCCCC");
  EXPECT_EQ(Methods({.has_key = true, .has_cursor = true, .window_is_complete = false}, true),
            "WWWWW");
  EXPECT_EQ(Methods({}, true), "CLLCC");
  EXPECT_EQ(Methods({.has_cursor = true}, true), "CLCCC");
  EXPECT_EQ(Methods({.has_cursor = true, .window_is_complete = false}, true), "CLCCC");
  EXPECT_EQ(Methods({.has_cursor = true, .target_is_empty = true}, true), "LLLLL");
}

TEST(JobOptions, AChangeInvalidatesWhatItMust) {
  const Options job{{"source", "s"}, {"target", "t"}};
  const auto after = [&](Options changed) {
    changed.insert(job.begin(), job.end());
    return InvalidatedBy(job, changed);
  };
  EXPECT_EQ(after({}), Invalidates::kNothing);
  EXPECT_EQ(after({{"schedule", "once"}, {"enabled", "false"}}), Invalidates::kNothing);
  EXPECT_EQ(after({{"schedule", "once"}, {"after_sql", "SELECT"}}), Invalidates::kXidState);
  for (const char* name : {"source", "query", "server", "filter", "mode", "key", "cursor",
                           "start_value", "comparator", "on_delete", "time_zone", "update_columns",
                           "invert_update_columns", "truncate_text", "invalid_char"}) {
    EXPECT_EQ(after({{name, "other"}}), Invalidates::kWatermark) << name;
  }
  EXPECT_EQ(after({{"constants", "{}"}}), Invalidates::kCheckpoint);
  EXPECT_EQ(after({{"target", "u"}, {"filter", "f"}}), Invalidates::kCheckpoint);
  EXPECT_EQ(InvalidatedBy({{"filter", "f"}}, {}), Invalidates::kWatermark);
}

TEST(JobOptions, AreSpelledWithTheDefaultsOfTheirMode) {
  Options options{{"mode", " Full"}, {"verify_count", "true"}};
  SpellOptions(options, Mode::kFull);
  EXPECT_EQ(options.at("mode") + options.at("cleanup"), "fulldelete");
  EXPECT_EQ(options.at("verify_count") + options.at("truncate_text"), "truefalse");
  EXPECT_FALSE(options.contains("on_delete"));
}

TEST(JobOptions, AreTheArgumentsOfTheSqlFunctions) {
  const std::map<std::string, OptionType> types{
      {"bigint", OptionType::kNumber},  {"integer", OptionType::kNumber},
      {"numeric", OptionType::kNumber}, {"interval", OptionType::kInterval},
      {"jsonb", OptionType::kJson},     {"boolean", OptionType::kFlag},
      {"text", OptionType::kText},      {"anycompatible", OptionType::kText}};
  std::map<std::string, int> uses;
  std::ifstream script("sql/extension/30_jobs.sql");
  const std::regex argument(R"(    (\w+) (\w+) DEFAULT NULL(::text)?,?)");
  std::smatch match;
  for (std::string line; std::getline(script, line);) {
    if (!std::regex_match(line, match, argument) || Contains({"reset", "owner"}, match.str(1)))
      continue;
    const OptionType type = JobOptionNamed(match.str(1)).type;
    EXPECT_EQ(type == OptionType::kKeyword ? OptionType::kText : type, types.at(match[2])) << line;
    ++uses[match[1]];
  }
  // Once in sync_create_job, and once in sync_alter_job.
  for (const JobOption& option : JobOptions()) EXPECT_EQ(uses[option.name], 2) << option.name;
}

}  // namespace
}  // namespace tablesync::core
