// The table of a job's options. Each argument of sync_create_job has a row in it, which a unit test
// checks. So no option can be added without saying what a change of it invalidates.
#pragma once

#include <string_view>
#include <vector>

#include "core/options.h"
#include "core/write_policy.h"

namespace tablesync::core {

enum class OptionType { kText, kNumber, kInterval, kJson, kFlag, kKeyword };

// What must be thrown away when an option changes, least first. Each includes those before it.
enum class Invalidates {
  kNothing,     // it says only when the job runs, so the source need not even be reachable
  kXidState,    // the next run without a cursor compares all rows, with a log too
  kWatermark,   // the job starts over
  kCheckpoint,  // the job is as new, and its next run a first run
};

enum class Holds {
  kValue,
  kSql,      // whose names are found by the job's search_path
  kColumns,  // a list of the source's columns, which follows their renames
};

struct JobOption {
  // Whether it can be altered without a look at the source.
  [[nodiscard]] bool IsTiming() const { return invalidates == Invalidates::kNothing; }

  std::string name;
  OptionType type;
  Invalidates invalidates;
  std::vector<Mode> modes;  // those that it fits; empty for all
  Names choices;            // in the order of its enum. The first is the default; a flag's is false
  Holds holds = Holds::kValue;
};

const std::vector<JobOption>& JobOptions();
const JobOption& JobOptionNamed(std::string_view name);

template <typename Enum>
Enum JobKeyword(const Options& options, const std::string& name) {
  return Keyword<Enum>(options, name, JobOptionNamed(name).choices);
}

std::string ModeName(Mode mode);
bool Fits(const JobOption& option, Mode mode);

// Writes the keywords and flags that fit `mode` in their standard spelling, defaults included.
void SpellOptions(Options& options, Mode mode);

// Whether one of the options is SQL. With `shaping_rows`, only such as decides which rows a job
// gets, or their values.
bool HasSql(const Options& options, bool shaping_rows);

// The most that any difference between the two invalidates.
Invalidates InvalidatedBy(const Options& before, const Options& after);

}  // namespace tablesync::core
