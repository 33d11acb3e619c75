#include "core/write_policy.h"

namespace tablesync::core {

WritePolicy PolicyOf(Mode mode, OnDelete on_delete) {
  switch (mode) {
    case Mode::kMirror:
      return {.on_absent = on_delete == OnDelete::kMark ? OnAbsent::kMark : OnAbsent::kDelete};
    case Mode::kFull:
      return {.reloads = true, .on_absent = OnAbsent::kDelete};
    case Mode::kAppend:
      return {.on_changed = OnChanged::kIgnore};
    case Mode::kUpsert:
      return {};
    case Mode::kHistory:
      return {.on_changed = OnChanged::kNewVersion,
              .on_absent = on_delete == OnDelete::kKeep ? OnAbsent::kKeep : OnAbsent::kClose};
  }
  __builtin_unreachable();
}

DeleteMode WritePolicy::ImpliedDeleteMode() const {
  if (reloads) return DeleteMode::kAll;
  return RemovesAbsentRows() ? DeleteMode::kNonUpdated : DeleteMode::kOff;
}

}  // namespace tablesync::core
