#include "run/delete_guards.h"

#include "job/scope_key.h"
#include "read/by_comparison.h"

namespace tablesync::run {
namespace {

using job::Job;

// A smaller table, such as a queue, may well be empty now and then.
constexpr int64 kFewestGuardedRows = 1000;

bool StopsKeepingRows(const OpenJob& job) {
  return job.plan.policy().ImpliedDeleteMode() != core::DeleteMode::kOff &&
         job.LoadCheckpoint().kept_rows;
}

// A job that would have been in this run, and whose rows look absent without it.
pg::Value PausedPartner(const OpenJob& leader) {
  const RunOptions& options = leader.options;
  if (!options.is_of_group && !options.is_scheduled && !options.if_due) return std::nullopt;
  for (const catalog::Definition& other : job::JobsSharingRows(leader.definition())) {
    if (!other.is_enabled() && other.group_name() == leader.definition().group_name() &&
        !job::ReadSameRows(other, leader.definition()) &&
        catalog::LoadCheckpoint(other.name, leader.InstanceKey()).had_rows)
      return other.Label();
  }
  return std::nullopt;
}

std::optional<Objection> CheckDefaults(const DeleteGuards& guards, const target::Target& target,
                                       const Removal& removal) {
  const OpenJob& leader = guards.leader;
  const Job& job = leader.job;
  const std::string count = std::to_string(removal.removed);
  // A row that is marked or closed is not lost.
  const bool deletes_absent = !removal.is_reload && !target.ended_at;
  if (deletes_absent && leader.plan.policy().RemovesAbsentRows() && !job.TableHasDeleteMode() &&
      !leader.LoadCheckpoint().last_success) {
    return Objection{.job = &leader,
                     .what = "the first run would delete " + count + " row(s) that were in " +
                             job.target() + " before",
                     .alternative = "To keep them, use mode upsert or another target."};
  }
  if (const pg::Value paused = PausedPartner(leader)) {
    return Objection{.job = &leader,
                     .what = "the run would remove " + count + " row(s) of " + job.target() +
                             ", which may be those of the paused " + *paused,
                     .alternative = "Otherwise resume that job, or pause this one too."};
  }
  const bool deletes_kept =
      deletes_absent && std::any_of(guards.jobs.begin(), guards.jobs.end(),
                                    [](const OpenJob* each) { return StopsKeepingRows(*each); });
  const int64 kept = deletes_kept ? removal.removed : removal.kept_rows_lost;
  if (kept > 0) {
    return Objection{.job = &leader,
                     .what = "the run would delete " + std::to_string(kept) + " row(s) of " +
                             job.target() + " that the job was keeping until it was changed",
                     .alternative = "To keep them, use mode upsert or on_delete => 'mark'."};
  }
  const bool holds_only_new_rows = std::any_of(
      guards.jobs.begin(), guards.jobs.end(),
      [](const OpenJob* each) { return each->plan.policy().reloads && each->plan.cursor; });
  if (removal.removed < kFewestGuardedRows || job.HasInstances() || holds_only_new_rows ||
      target.HasLiveRows())
    return std::nullopt;
  return Objection{.job = &leader,
                   .what = "the source is empty, so the run would remove all " + count +
                           " rows of " + job.target(),
                   .alternative = "If the source is often empty, set max_delete_percent => 100."};
}

std::optional<Objection> CheckPercent(const OpenJob& job, const target::Target& target,
                                      const Removal& removal) {
  const double percent = *job.plan.spec.max_delete_percent;
  const int64 lost = removal.removed - (removal.is_reload ? target.CountLive() : 0);
  if (100.0 * static_cast<double>(lost) <= percent * static_cast<double>(removal.rows_before))
    return std::nullopt;
  return Objection{.job = &job,
                   .what = "the run would remove " + std::to_string(lost) + " of " +
                           std::to_string(removal.rows_before) +
                           " rows, and max_delete_percent is " +
                           pg::Type{FLOAT8OID}.ToText(Float8GetDatum(percent))};
}

std::string WayToAllow(const OpenJob& open, bool has_several_jobs) {
  const Job& job = open.job;
  // sync_get has no allow_deletes, and sync_run knows only the instances that have succeeded.
  if (job.HasInstances() && !open.LoadCheckpoint().last_success) {
    return "If that is right, alter the job's max_delete_percent to 100, and back afterwards.";
  }
  const std::string& name = has_several_jobs && job.group ? job.group->name : job.name();
  return "If that is right, call sync_run(" + core::Literal(name) + ", allow_deletes => true).";
}

}  // namespace

bool DeleteGuards::HaveOwnLimit() const {
  return std::any_of(jobs.begin(), jobs.end(), [](const OpenJob* job) {
    return job->plan.spec.max_delete_percent.has_value();
  });
}

bool DeleteGuards::MustCountKeptRows() const {
  return !leader.options.allow_deletes && !HaveOwnLimit() && StopsKeepingRows(leader) &&
         OidIsValid(pg::FindRelation(leader.plan.target));
}

int64 DeleteGuards::CountKeptRows() const {
  int64 count = 0;
  leader.Phase("comparing", [&] {
    const target::Target target(leader.plan);
    source::ReadStats uncounted;
    count = read::CompareKeys(leader.ContextFor(target).CountingIn(uncounted)).absent->size();
  });
  return count;
}

std::optional<Objection> DeleteGuards::Check(const target::Target& target,
                                             const Removal& removal) const {
  std::optional<Objection> objection;
  if (removal.removed == 0 || leader.options.allow_deletes) return objection;
  if (!HaveOwnLimit())
    leader.Phase("verifying", [&] { objection = CheckDefaults(*this, target, removal); });
  for (const OpenJob* job : jobs) {
    if (objection || !job->plan.spec.max_delete_percent) continue;
    job->Phase("verifying", [&] { objection = CheckPercent(*job, target, removal); });
  }
  return objection;
}

void RaiseObjections(const std::vector<Objection>& objections, bool has_several_jobs) {
  if (objections.empty()) return;
  if (objections.front().job->options.is_dry) {
    for (const Objection& each : objections) {
      pg::Warn(each.job->definition().Label() + " would fail: " + each.what,
               core::Trim(WayToAllow(*each.job, has_several_jobs) + " " + each.alternative));
    }
    return;
  }
  const Objection& first = objections.front();
  core::Names others;
  for (const Objection& other : std::span(objections).subspan(1)) {
    others.push_back("Also, for " + other.job->definition().Label() + ", " + other.what + ".");
  }
  throw core::Error(core::sqlstate::kGuardFailed,
                    first.job->definition().Label() + ": " + first.what,
                    core::Trim(WayToAllow(*first.job, has_several_jobs) + " " + first.alternative),
                    core::Join(others, "\n"));
}

}  // namespace tablesync::run
