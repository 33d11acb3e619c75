#include "run/scope.h"

#include "read/by_comparison.h"
#include "run/bad_rows.h"
#include "run/finish.h"
#include "run/own_indexes.h"

namespace tablesync::run {
namespace {

using core::DeleteMode;
using target::Target;
using target::Writer;

DeleteMode DeleteModeOf(const OpenJob& job) { return job.plan.policy().ImpliedDeleteMode(); }

// Among equals it is one that marks absent rows, so that no other deletes them.
const OpenJob& LeaderOf(const std::vector<const OpenJob*>& jobs) {
  const auto rank = [](const OpenJob* job) {
    return std::pair(DeleteModeOf(*job), job->plan.policy().on_absent == core::OnAbsent::kMark);
  };
  return **std::max_element(
      jobs.begin(), jobs.end(),
      [&](const OpenJob* left, const OpenJob* right) { return rank(left) < rank(right); });
}

std::string KeyNames(const OpenJob& job) {
  core::Names names = KeyOf(job.plan);
  for (std::string& name : names) name = core::Lower(name);
  return core::FormatList(names);
}

}  // namespace

Scope::Scope(const std::vector<const OpenJob*>& jobs, source::Sources& sources, TimestampTz stamp)
    : guards_{.jobs = jobs, .leader = LeaderOf(jobs)},
      sources_(sources),
      stamp_(stamp),
      delete_mode_(leader().job.DeleteModeWith(leader().plan.policy())) {
  for (const OpenJob* job : jobs) {
    if (job == &leader()) leader_ = members_.size();
    members_.push_back({.job = *job});
    job->Phase("planning", [&] {
      // A history job is alone in its scope, and its own way of closing rows is no conflict.
      job->plan.spec.CheckDeleteMode(job->plan.policy().KeepsVersions() ? job->job.TableDeleteMode()
                                                                        : delete_mode_);
      if (delete_mode_ != DeleteMode::kNonUpdated || jobs.size() == 1) return;
      if (job->plan.key.empty() || KeyNames(*job) != KeyNames(leader())) {
        throw core::Error(core::sqlstate::kInvalidParameter,
                          "jobs that remove absent rows from one table together need the same key",
                          "Give them the same key, or different constants.");
      }
    });
  }
}

void Scope::Prepare() {
  const job::Plan& plan = leader().plan;
  const bool is_reload = delete_mode_ == DeleteMode::kAll;
  removal_.is_reload = is_reload;
  if (is_reload && guards_.MustCountKeptRows()) {
    run::Prepare(leader(), sources_, stamp_);
    removal_.kept_rows_lost = guards_.CountKeptRows();
  }
  const bool is_dropped = plan.spec.cleanup == core::Cleanup::kDrop;
  if (is_dropped) {
    for (Member& member : members_) {
      if (!member.job.plan.spec.sets_aside || !OidIsValid(pg::FindRelation(plan.target))) continue;
      run::Prepare(member.job, sources_, stamp_);
      member.old_rows = CopyOldRows(member.job);
    }
    leader().Phase("clearing", [&] { removal_.rows_before = target::DropTarget(plan); });
  }
  for (Member& member : members_) member.prepared = run::Prepare(member.job, sources_, stamp_);
  for (Member& member : members_) {
    if (is_reload && !is_dropped) member.old_rows = CopyOldRows(member.job);
  }
  if (is_reload || guards_.HaveOwnLimit()) {
    leader().Phase("counting", [&] { removal_.rows_before += Target(plan).CountLive(); });
  }
  if (is_reload) leader().result.written.deleted = removal_.removed = removal_.rows_before;
}

int64 Scope::DeleteAll(const std::vector<target::Reference>& no_cascade) {
  int64 deleted = 0;
  leader().Phase("clearing", [&] {
    deleted = Writer{.target = Target(leader().plan)}.DeleteAll(no_cascade).deleted;
  });
  return deleted;
}

void Scope::Read(std::size_t member) {
  // Absent rows may have been removed early, to make room in a parent. But a source in the
  // warehouse may have lost more rows since.
  if (member == 0) absent_removed_ = false;
  const ScopeState state{.delete_mode = delete_mode_,
                         .is_alone = members_.size() == 1,
                         .was_empty = delete_mode_ == DeleteMode::kAll && removal_.rows_before == 0,
                         .awaits_replacement = awaits_replacement_};
  Member& reading = members_[member];
  reading.changes = run::Read(reading.job, state, reading.prepared, stamp_);
  // Only its index shows that a key is too long.
  const target::Rows& rows = reading.changes->reading.changes.rows;
  if (reading.prepared.created && reading.job.plan.spec.sets_aside && rows && rows->size() > 0)
    BuildIndexes(member);
}

void Scope::Write(std::size_t member, WriteAs how) {
  Member& writing = members_[member];
  how.replaces_rows = awaits_replacement_;
  how.old_rows = writing.old_rows.get();
  run::Write(writing.job, *writing.changes, stamp_, how);
  awaits_replacement_ = false;
}

bool Scope::MayNeedRoom(std::size_t member) const {
  const target::Rows& absent = members_[member].changes->reading.changes.absent;
  return HasAbsentPending() && (!absent || absent->size() > 0);
}

void Scope::BuildIndexes(std::size_t member) {
  Member& written = members_[member];
  if (written.has_indexes || (written.prepared.has_new_key && HasAbsentPending())) return;
  run::BuildIndexes(written.job, written.prepared);
  written.has_indexes = true;
}

void Scope::RemoveAbsent(const std::vector<target::Reference>& no_cascade) {
  if (!HasAbsentPending()) return;
  // This can come before a job has read, and so before it has described the target.
  std::map<const Member*, Target> described;
  const auto target_of = [&](const Member& member) -> const Target& {
    if (member.changes) return *member.changes->target;
    member.job.Phase("comparing", [&] { described.emplace(&member, member.job.plan); });
    return described.at(&member);
  };
  const auto changes_of = [](Member& member) {
    return member.changes ? &*member.changes : nullptr;
  };

  Member& leading = members_[leader_];
  const Target& target = target_of(leading);
  JobChanges* changes = changes_of(leading);
  target::Rows absent = TakeAbsent(leader(), target, changes);
  for (Member& member : members_) {
    if (&member == &leading || absent->size() == 0) continue;
    const target::Rows theirs = TakeAbsent(member.job, target_of(member), changes_of(member));
    member.job.Phase("comparing", [&] { absent = read::WithKeysIn(target, *absent, *theirs); });
  }
  removal_.removed += Remove(leader(), target, changes, *absent, no_cascade, stamp_);
  absent_removed_ = true;
}

std::optional<Objection> Scope::CheckDeletes() const {
  return guards_.Check(*members_[leader_].changes->target, removal_);
}

void Scope::VerifyCounts() const {
  for (const Member& member : members_) VerifyCount(member.job, *member.changes);
}

void Scope::Finish() const {
  for (const Member& member : members_) run::Finish(member.job, *member.changes);
  // The scope's jobs that did not run may have lost rows.
  if (removal_.removed == 0) return;
  std::set<std::string> running;
  for (const Member& member : members_) running.insert(member.job.name());
  StartOthersOver(leader(), running);
}

}  // namespace tablesync::run
