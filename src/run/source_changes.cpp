#include "run/source_changes.h"

#include "job/past.h"
#include "job/plan.h"
#include "job/scope_key.h"
#include "run/column_follower.h"

namespace tablesync::run {
namespace {

using catalog::Definition;
using catalog::KnownShape;
using core::OnSchemaChange;

// Whether the job leaves the same rows with a key and without one.
bool WorksWithoutKey(const Definition& job, const core::JobSpec& spec) {
  return spec.policy.on_absent == core::OnAbsent::kDelete &&
         spec.cursor_choice == core::Choice::kNone && spec.update_columns.empty() &&
         spec.chunk_size.value_or(0) == 0 && job::JobsSharingRows(job).empty();
}

void FollowKey(Definition& job, const KnownShape& known, const source::Shape& shape) {
  const core::JobSpec spec(job.effective);
  // The effective option has the key that was last detected, except while the job is being defined.
  const bool has_stored_key =
      spec.key_choice == core::Choice::kNone || spec.key_choice == core::Choice::kNamed;
  if (!job::DetectsKey(job) || !has_stored_key || spec.on_schema_change == OnSchemaChange::kIgnore)
    return;
  const core::Names key = job::UsableSourceKey(job.effective, shape);
  if (std::is_permutation(key.begin(), key.end(), spec.key.begin(), spec.key.end())) return;
  const bool is_primary = !key.empty() && shape.keys.front().primary;
  if (!is_primary && !spec.key.empty() &&
      (shape.HasKeyWithin(spec.key) || (key.empty() && !known.had_key)))
    return;
  const auto shown = [](const core::Names& names) {
    return names.empty() ? "none" : "(" + core::FormatList(names) + ")";
  };
  const std::string detail = "the key is now " + shown(key) + ", and was " + shown(spec.key);
  if (spec.on_schema_change == OnSchemaChange::kFail && known.stored.has_run) RefuseChange(detail);
  if ((key.empty() || spec.key.empty()) && !WorksWithoutKey(job, spec)) return;
  job.effective["key"] = key.empty() ? "none" : core::FormatList(key);
  LogChange(job, {.change = "key", .name = job.effective["key"], .detail = detail});
}

}  // namespace

void FollowSource(Definition& job, KnownShape& known, const source::Reader& reader) {
  const core::SeenTable now = reader.shape().Seen();
  if (!known.seen.columns.empty() && known.seen != now) FollowColumns(job, known, reader, now);
  known.seen = now;
  FollowKey(job, known, reader.shape());
}

}  // namespace tablesync::run
