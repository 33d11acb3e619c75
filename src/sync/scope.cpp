#include "sync/scope.h"

namespace tablesync::sync {
namespace {

using core::Cleanup;
using core::DeleteMode;
using core::Error;
using core::Mode;
namespace sqlstate = core::sqlstate;

}  // namespace

void CheckDeleteMode(const core::JobSpec& spec, DeleteMode mode) {
  const auto refuse = [&](const std::string& what) {
    throw Error(
        sqlstate::kInvalidParameter,
        what + " does not fit delete mode " + core::DeleteModeName(mode) + " of " + spec.target,
        "Change the job, or the table's delete_mode with sync_set_table.");
  };
  if (mode == DeleteMode::kOff) return;
  if (spec.mode == Mode::kHistory) refuse("mode history");
  if (spec.max_rows) refuse("max_rows");
  if (mode == DeleteMode::kNonUpdated && spec.uses_increment)
    refuse("a query with {INCREMENTVALUE}");
}

Scope::Scope(std::vector<JobRun*> jobs)
    : jobs_(std::move(jobs)),
      leader_(*std::max_element(jobs_.begin(), jobs_.end(),
                                [](const JobRun* left, const JobRun* right) {
                                  return left->plan().spec.ImpliedDeleteMode() <
                                         right->plan().spec.ImpliedDeleteMode();
                                })),
      delete_mode_(std::max(leader_->plan().spec.ImpliedDeleteMode(),
                            core::ParseDeleteMode(leader_->job().table))),
      guards_(jobs_, *leader_) {
  for (JobRun* run : jobs_) {
    run->Phase("planning", [&] {
      const Plan& plan = run->plan();
      CheckDeleteMode(plan.spec, plan.spec.mode == Mode::kHistory
                                     ? core::ParseDeleteMode(run->job().table)
                                     : delete_mode_);
      if (delete_mode_ != DeleteMode::kNonUpdated || jobs_.size() == 1) return;
      if (plan.key.empty() ||
          core::Lower(core::FormatList(plan.Names(plan.key))) !=
              core::Lower(core::FormatList(leader_->plan().Names(leader_->plan().key)))) {
        throw Error(sqlstate::kInvalidParameter,
                    "jobs that remove absent rows from one table together need the same key",
                    "Give them the same key, or different constants.");
      }
    });
  }
}

bool Scope::WantsTruncate() const {
  return leader_->plan().spec.cleanup == Cleanup::kTruncate &&
         leader_->plan().spec.mode == Mode::kFull;
}

void Scope::Prepare() {
  const Plan& plan = leader_->plan();
  if (delete_mode_ == DeleteMode::kAll) guards_.CheckBeforeReload();
  if (delete_mode_ == DeleteMode::kAll && plan.spec.cleanup == Cleanup::kDrop) {
    leader_->Phase("clearing", [&] {
      if (!OidIsValid(pg::FindRelation(name()))) return;
      CheckTarget(plan);
      rows_before_ = pg::Execute("SELECT count(*) FROM " + name().Sql()).Number();
      pg::Drop("TABLE", name().Sql(),
               "Use cleanup => 'truncate' or 'delete', which keep the table.");
    });
  }
  for (JobRun* run : jobs_) run->Phase("preparing", [&] { run->Prepare(); });
  if (guards_.NeedsCount() || delete_mode_ == DeleteMode::kAll) {
    leader_->Phase("counting", [&] { rows_before_ += leader_->target().CountLive(); });
  }
  if (delete_mode_ == DeleteMode::kAll) leader_->record().rows_deleted += rows_before_;
}

int64 Scope::DeleteAll(const std::vector<Reference>& guarded) {
  int64 deleted = 0;
  leader_->Phase("clearing", [&] {
    const Target& target = leader_->target();
    for (const Reference& reference : guarded) RefuseCascade(reference, target, target.InScope());
    deleted = pg::Execute("DELETE FROM " + target.Sql() + core::Where(target.InScope())).processed;
  });
  return deleted;
}

void Scope::WriteMakingRoom(JobRun& run, const std::function<void()>& make_room) {
  try {
    pg::Subtransaction([&] { run.Phase("writing", [&] { run.Write(); }); });
    return;
  } catch (const Error& error) {
    if (error.sqlstate != sqlstate::kUniqueViolation) throw;
  }
  make_room();
  run.Phase("writing", [&] { run.Write(); });
}

void Scope::Apply(Directions directions, const std::function<void()>& make_room) {
  absent_removed_ = false;  // a local source may have lost rows since room was made here
  directions.was_found_empty = rows_before_ == 0;
  directions.is_cleared = delete_mode_ == DeleteMode::kAll;
  directions.removes_absent = delete_mode_ == DeleteMode::kNonUpdated;
  directions.is_alone = jobs_.size() == 1;
  directions.finds_absent = directions.removes_absent && directions.is_alone;
  for (JobRun* run : jobs_) {
    run->Phase("reading", [&] { run->Read(directions); });
    if (directions.finds_absent && !make_room) RemoveAbsent(directions.stamp);
    if (HasAbsentPending() && run->MayHaveAbsent()) {
      WriteMakingRoom(
          *run, make_room ? make_room : [&] { RemoveAbsent(directions.stamp); });
    } else {
      run->Phase("writing", [&] { run->Write(); });
    }
    run->Phase("indexing", [&] { run->Index(); });
    directions.clears_on_write = false;
  }
}

void Scope::RemoveAbsent(TimestampTz stamp, const std::vector<Reference>& guarded) {
  if (!HasAbsentPending()) return;
  Absent absent;
  leader_->Phase("comparing", [&] { absent = leader_->TakeAbsent(); });
  for (JobRun* run : jobs_) {
    if (run == leader_ || absent->size() == 0) continue;
    run->Phase("comparing",
               [&] { absent = WithKeysIn(leader_->target(), *absent, *run->TakeAbsent()); });
  }
  leader_->Phase("deleting", [&] {
    const Target& target = leader_->target();
    for (const Reference& reference : guarded) {
      if (target.ended_at || absent->size() == 0) break;  // nothing is deleted
      RefuseCascade(reference, target,
                    "EXISTS (SELECT FROM _sync_rows s WHERE " + target.IsAbsentRow(*absent) + ")",
                    absent.get());
    }
    leader_->Remove(*absent, stamp);
  });
  absent_removed_ = true;
}

void Scope::Conclude() {
  guards_.Check(rows_before_, delete_mode_ == DeleteMode::kAll);
  for (JobRun* run : jobs_) run->Phase("verifying", [&] { run->Verify(); });
  if (leader_->record().rows_deleted == 0) return;
  std::set<std::string> running;
  for (const JobRun* run : jobs_) running.insert(run->job().name());
  leader_->StartOthersOver(running);
}

}  // namespace tablesync::sync
