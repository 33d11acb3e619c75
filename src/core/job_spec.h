// A job's options in typed form, and the rules for which of them go together.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/job_options.h"
#include "core/naming.h"

namespace tablesync::core {

enum class Transport { kAuto, kFdw };
enum class Comparator { kAbove, kAtOrAbove, kBelow, kAtOrBelow };
enum class Cleanup { kDelete, kTruncate, kDrop };
enum class OnSchemaChange { kEvolve, kFail, kIgnore };
enum class Indexes { kKey, kAll };
// What the user said of a key or a cursor.
enum class Choice { kDefault, kAuto, kNone, kNamed };

inline constexpr const char* kDeletedAtColumn = "_sync_deleted_at";
inline constexpr const char* kPeriodStart = "fromtimestamp";
inline constexpr const char* kPeriodEnd = "totimestamp";
inline constexpr const char* kInstanceColumn = "_sync_instance";

Choice ChoiceOf(const Options& options, const std::string& name);

struct JobSpec {
  // Refuses options that contradict each other.
  explicit JobSpec(const Options& options);

  // The rules that depend on what the source turned out to have.
  void CheckAgainstSource(bool has_key, bool has_cursor) const;

  // Refuses a job that cannot work under this delete mode of its table.
  void CheckDeleteMode(DeleteMode delete_mode) const;

  [[nodiscard]] bool StartsAtTarget() const;
  [[nodiscard]] bool Descending() const { return comparator >= Comparator::kBelow; }
  [[nodiscard]] bool IncludesWatermark() const {
    return comparator == Comparator::kAtOrAbove || comparator == Comparator::kAtOrBelow;
  }

  Mode mode;  // for messages, and the table of options
  WritePolicy policy;
  std::optional<std::string> source, query, server, filter;
  std::string target;
  Names columns, except_columns;
  Choice key_choice;
  Names key;
  Transport transport;

  bool uses_increment;  // detected, like the key
  Choice cursor_choice;
  std::string cursor;
  std::optional<std::string> start_value, lookback;
  Comparator comparator;
  std::optional<std::int64_t> max_rows, chunk_size;

  Cleanup cleanup;
  Names update_columns, track_columns;
  bool invert_update_columns;
  Names period_columns{kPeriodStart, kPeriodEnd};
  std::optional<std::string> constants, invalid_char, after_sql;
  bool truncate_text;
  OnSchemaChange on_schema_change;
  bool sets_aside;  // bad rows

  Naming naming;
  std::optional<std::string> rename, transform;  // JSON objects
  std::string synced_at;                         // empty for none
  Indexes indexes;

  bool verify_count;
  std::optional<double> max_delete_percent;
};

// Refuses options that contradict each other.
inline void CheckOptions(const Options& options) { static_cast<void>(JobSpec(options)); }

DeleteMode ParseDeleteMode(const Options& table_options);
std::string DeleteModeName(DeleteMode mode);

}  // namespace tablesync::core
