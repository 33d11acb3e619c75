#include "run/delete_guards.h"

#include "read/by_comparison.h"
#include "run/job_steps.h"

namespace tablesync::run {
namespace {

using core::Error;
using job::Job;
namespace sqlstate = core::sqlstate;

// A smaller table, such as a queue, may well be empty now and then.
constexpr int64 kFewestGuardedRows = 1000;

std::string WayForward(const Job& job) {
  // sync_get has no allow_deletes, and sync_run knows only the instances that have succeeded.
  if (job.HasInstances()) return "If that is right, raise the job's max_delete_percent.";
  const std::string& name = job.IsInAtomicGroup() ? job.group->name : job.name();
  return "If that is right, call sync_run(" + core::Literal(name) + ", allow_deletes => true).";
}

[[noreturn]] void Refuse(const Job& job, const std::string& what, const std::string& otherwise) {
  throw Error(sqlstate::kGuardFailed, what, WayForward(job) + " " + otherwise);
}

[[noreturn]] void RefuseKeptRows(const Job& job, int64 count) {
  Refuse(job,
         "the run would delete " + std::to_string(count) + " row(s) of " + job.target() +
             " that the job was keeping until it was changed",
         "To keep them, use mode upsert or on_delete => 'mark'.");
}

catalog::Checkpoint LastRunOf(const OpenJob& job) {
  return catalog::LoadCheckpoint(job.name(), job.InstanceKey());
}

bool StopsKeepingRows(const OpenJob& job) {
  return job.plan.policy().ImpliedDeleteMode() != core::DeleteMode::kOff &&
         LastRunOf(job).kept_rows;
}

void CheckDefaults(const DeleteGuards& guards, const target::Target& target,
                   const DeleteGuards::Removal& removal) {
  const OpenJob& leader = guards.leader;
  const Job& job = leader.job;
  const std::string count = std::to_string(removal.removed);
  // A row that is marked or closed is not lost.
  if (!removal.is_reload && !target.ended_at) {
    if (leader.plan.policy().RemovesAbsentRows() && !job.TableHasDeleteMode() &&
        !LastRunOf(leader).last_success) {
      Refuse(job,
             "the first run would delete " + count + " row(s) that were in " + job.target() +
                 " before",
             "To keep them, use mode upsert or another target.");
    }
    if (StopsKeepingRows(leader)) RefuseKeptRows(job, removal.removed);
  }
  const bool holds_only_new_rows = std::any_of(
      guards.jobs.begin(), guards.jobs.end(),
      [](const OpenJob* each) { return each->plan.policy().reloads && each->plan.cursor; });
  if (removal.removed < kFewestGuardedRows || job.HasInstances() || holds_only_new_rows ||
      target.HasLiveRows())
    return;
  Refuse(job,
         "the source is empty, so the run would remove all " + count + " rows of " + job.target(),
         "If the source is often empty, set max_delete_percent => 100.");
}

void CheckPercent(const OpenJob& job, const target::Target& target,
                  const DeleteGuards::Removal& removal) {
  const double percent = *job.plan.spec.max_delete_percent;
  const int64 lost = removal.removed - (removal.is_reload ? target.CountLive() : 0);
  if (100.0 * static_cast<double>(lost) <= percent * static_cast<double>(removal.rows_before))
    return;
  throw Error(sqlstate::kGuardFailed,
              "the run would remove " + std::to_string(lost) + " of " +
                  std::to_string(removal.rows_before) + " rows, and max_delete_percent is " +
                  pg::Type{FLOAT8OID}.ToText(Float8GetDatum(percent)),
              WayForward(job.job));
}

}  // namespace

bool DeleteGuards::HaveOwnLimit() const {
  return std::any_of(jobs.begin(), jobs.end(), [](const OpenJob* job) {
    return job->plan.spec.max_delete_percent.has_value();
  });
}

void DeleteGuards::CheckBeforeReload(source::Sources& sources) const {
  if (leader.options.allow_deletes || HaveOwnLimit() || !StopsKeepingRows(leader) ||
      !OidIsValid(pg::FindRelation(leader.plan.target)))
    return;
  Prepare(leader, sources);
  leader.Phase("comparing", [&] {
    const target::Target target(leader.plan);
    source::ReadStats uncounted;
    const int64 absent =
        read::CompareKeys(
            {.plan = leader.plan, .reader = *leader.reader, .target = target, .stats = uncounted})
            .absent->size();
    if (absent == 0) return;
    sources.CheckSnapshots();
    RefuseKeptRows(leader.job, absent);
  });
}

void DeleteGuards::Check(const target::Target& target, const Removal& removal) const {
  if (removal.removed == 0 || leader.options.allow_deletes) return;
  if (!HaveOwnLimit()) leader.Phase("verifying", [&] { CheckDefaults(*this, target, removal); });
  for (const OpenJob* job : jobs) {
    if (job->plan.spec.max_delete_percent)
      job->Phase("verifying", [&] { CheckPercent(*job, target, removal); });
  }
}

}  // namespace tablesync::run
