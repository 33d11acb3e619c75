// Chooses how a run finds what changed. read/read_changes.cpp carries the choice out.
#pragma once

#include "core/write_policy.h"

namespace tablesync::core {

enum class ReadMethod {
  kLoad,          // every row of the window is new, so nothing is compared
  kByLog,         // the rows whose keys are in the source's log since the last run
  kByXid,         // the rows that transactions have written since the last run
  kByComparison,  // all rows of the window, against digests of the target's
  kByCursor,      // the rows of the window, which the write then looks up by key
};

struct ReadFacts {
  // Whether this run removes absent rows, which the table or another job may have asked for.
  [[nodiscard]] bool RemovesAbsent() const { return delete_mode == DeleteMode::kNonUpdated; }
  // With several jobs, a row is absent only if all of their sources lack it.
  [[nodiscard]] bool DecidesAbsent() const { return RemovesAbsent() && is_alone; }

  bool has_key = false;
  bool has_cursor = false;
  bool window_is_complete = true;  // no watermark, start_value or limit leaves source rows out
  bool target_is_empty = false;    // or its rows go as the new ones are written
  bool is_alone = true;            // no other job of this run fills the same rows
  DeleteMode delete_mode = DeleteMode::kOff;
};

// Whether transaction ids or the log could serve such a run. Only then is the source asked about
// them.
bool CanBuildOnLastRun(const WritePolicy& policy, const ReadFacts& facts);

// Whether the log, or transaction ids, would show all that has changed since the last run.
struct ValidShortcuts {
  bool log = false;
  bool xids = false;
};
ReadMethod ChooseReadMethod(const WritePolicy& policy, const ReadFacts& facts,
                            ValidShortcuts valid);

}  // namespace tablesync::core
