#include "core/read_method.h"

namespace tablesync::core {

bool CanBuildOnLastRun(const WritePolicy& policy, const ReadFacts& facts) {
  return !policy.reloads && facts.has_key && !facts.has_cursor && facts.window_is_complete &&
         facts.is_alone && facts.delete_mode != DeleteMode::kAll;
}

ReadMethod ChooseReadMethod(const WritePolicy& policy, const ReadFacts& facts,
                            ValidShortcuts valid) {
  const bool adds_every_row =
      !facts.has_key && (policy.reloads || (policy.OnlyInserts() && !facts.has_cursor));
  if (facts.target_is_empty || adds_every_row) return ReadMethod::kLoad;
  if (valid.log && CanBuildOnLastRun(policy, facts)) return ReadMethod::kByLog;
  if (valid.xids && CanBuildOnLastRun(policy, facts)) return ReadMethod::kByXid;
  // Without a key, only its content tells whether the target has a row.
  if (facts.window_is_complete || !facts.has_key) return ReadMethod::kByComparison;
  return ReadMethod::kByCursor;
}

}  // namespace tablesync::core
