#include "sync/delete_guards.h"

namespace tablesync::sync {
namespace {

using core::Error;
using core::Mode;
namespace sqlstate = core::sqlstate;

// A smaller table, such as a queue, may well be empty now and then.
constexpr int64 kFewestGuardedRows = 1000;

std::string WayForward(const Job& job) {
  // sync_get has no allow_deletes, and sync_run knows only the instances that have succeeded.
  if (job.HasInstances()) return "If that is right, raise the job's max_delete_percent.";
  const std::string& name = job.IsInAtomicGroup() ? job.group->name : job.name();
  return "If that is right, call sync_run(" + core::Literal(name) + ", allow_deletes => true).";
}

}  // namespace

DeleteGuards::DeleteGuards(std::vector<JobRun*> jobs, JobRun& leader)
    : jobs_(std::move(jobs)),
      leader_(leader),
      is_first_run_(!leader.position().last_success),
      kept_rows_(leader.position().kept_rows) {}

bool DeleteGuards::NeedsCount() const {
  return std::any_of(jobs_.begin(), jobs_.end(), [](const JobRun* run) {
    return run->plan().spec.max_delete_percent.has_value();
  });
}

// The guards that hold where the user has set none.
bool DeleteGuards::AreImplied() const { return !leader_.options().allow_deletes && !NeedsCount(); }

bool DeleteGuards::StopsKeepingRows() const {
  return kept_rows_ && leader_.plan().spec.ImpliedDeleteMode() != core::DeleteMode::kOff;
}

void DeleteGuards::Refuse(const std::string& what, const std::string& otherwise) const {
  throw Error(sqlstate::kGuardFailed, what, WayForward(leader_.job()) + " " + otherwise);
}

void DeleteGuards::RefuseKeptRows(int64 count) const {
  Refuse("the run would delete " + std::to_string(count) + " row(s) of " + leader_.job().target() +
             " that the job was keeping until it was changed",
         "To keep them, use mode upsert or on_delete => 'mark'.");
}

void DeleteGuards::CheckBeforeReload() const {
  if (!AreImplied() || !StopsKeepingRows() || !OidIsValid(pg::FindRelation(leader_.plan().target)))
    return;
  leader_.Phase("comparing", [&] {
    leader_.Prepare();
    source::ReadStats uncounted;
    const int64 absent =
        CompareKeys(leader_.plan(), Target(leader_.plan()), uncounted).absent->size();
    if (absent == 0) return;
    leader_.sources().CheckSnapshots();
    RefuseKeptRows(absent);
  });
}

void DeleteGuards::CheckImplied(int64 removed, bool is_reloaded) const {
  const Job& job = leader_.job();
  const Target& target = leader_.target();
  if (!is_reloaded && !target.ended_at) {
    if (is_first_run_ && leader_.plan().spec.mode == Mode::kMirror &&
        !job.table.contains("delete_mode")) {
      Refuse("the first run would delete " + std::to_string(removed) + " row(s) that were in " +
                 job.target() + " before",
             "To keep them, use mode upsert or another target.");
    }
    if (StopsKeepingRows()) RefuseKeptRows(removed);
  }
  const bool holds_only_new_rows = std::any_of(jobs_.begin(), jobs_.end(), [](const JobRun* run) {
    return run->plan().spec.mode == Mode::kFull && run->plan().cursor;
  });
  if (removed < kFewestGuardedRows || job.HasInstances() || holds_only_new_rows ||
      target.HasLiveRows())
    return;
  Refuse("the source is empty, so the run would remove all " + std::to_string(removed) +
             " rows of " + job.target(),
         "If the source is often empty, set max_delete_percent => 100.");
}

void DeleteGuards::Check(int64 rows_before, bool is_reloaded) const {
  const int64 deleted = leader_.record().rows_deleted;
  if (deleted == 0 || leader_.options().allow_deletes) return;
  if (AreImplied()) leader_.Phase("verifying", [&] { CheckImplied(deleted, is_reloaded); });
  for (JobRun* run : jobs_) {
    const std::optional<double> percent = run->plan().spec.max_delete_percent;
    if (!percent) continue;
    run->Phase("verifying", [&] {
      const int64 removed = deleted - (is_reloaded ? leader_.target().CountLive() : 0);
      if (100.0 * static_cast<double>(removed) <= *percent * static_cast<double>(rows_before))
        return;
      throw Error(sqlstate::kGuardFailed,
                  "the run would remove " + std::to_string(removed) + " of " +
                      std::to_string(rows_before) + " rows, and max_delete_percent is " +
                      pg::Type{FLOAT8OID}.ToText(Float8GetDatum(*percent)),
                  WayForward(run->job()));
    });
  }
}

}  // namespace tablesync::sync
