#include "run/instances.h"

#include "catalog/checkpoints.h"
#include "catalog/turns.h"
#include "pg/session.h"
#include "run/apply_order.h"
#include "run/describe.h"
#include "run/locks.h"

namespace tablesync::run {
namespace {

constexpr const char* kInstanceRemoved = "the root job found no row; the instance is removed";

catalog::Definition FindRoot(const catalog::Definition& group) {
  const std::optional<catalog::Definition> root = catalog::FindDefinition(*group.root());
  if (root && root->group_name() == group.name) return *root;
  throw core::Error(core::sqlstate::kUndefinedObject,
                    group.Label() + " has no job " + core::Quoted(*group.root()) + ", its root",
                    "Create that job in the group, or change root with sync_alter_group.");
}

void NoteRemoval(JobResult& result) {
  result.status = Status::kSucceeded;
  result.was_fresh = false;
  result.strategy = kInstanceRemoved;
}

// A group that is not atomic has an atomic run for each target, and the first removes the instance
// from all of them. The others then report what it logged for their jobs.
bool TakeLoggedRemoval(const RunningJobs& asked) {
  const catalog::RunRecords logged =
      catalog::LoadRun(*asked.front().logged.run_id, asked.front().instance);
  bool was_removed = false;
  for (const RunningJob& running : asked) {
    for (const catalog::RunRecord& record : logged) {
      if (record.job != running.name() || record.strategy != kInstanceRemoved) continue;
      NoteRemoval(running.result);
      running.result.written.deleted = record.rows_deleted;
      was_removed = true;
    }
  }
  return was_removed;
}

job::Jobs OtherJobsOfGroup(const RunningJobs& asked) {
  job::Jobs others = job::JobsOf(*asked.front().job.group);
  std::erase_if(others, [&](const job::Job& other) {
    return std::any_of(asked.begin(), asked.end(),
                       [&](const RunningJob& running) { return running.name() == other.name(); });
  });
  return others.empty() ? others : LockDefinitions(others, asked.front().options);
}

}  // namespace

Root::Root(const RunningJob& asking, source::Sources& sources)
    : asking_(asking), sources_(sources), definition_(FindRoot(*asking.job.group)) {
  asking_.Phase("connecting", [&] {
    const pg::Settings settings(job::FixedSettings(definition_));
    reader_.emplace(definition_.effective, sources_, asking_.instance);
  });
}

bool Root::HasRow() {
  bool has_row = false;
  asking_.Phase("reading", [&] {
    const pg::Settings settings(job::FixedSettings(definition_));
    const job::Plan plan =
        PlanJob(DescribeStored(definition_, *reader_), *reader_, asking_.instance);
    has_row = reader_->ReadOne({.columns = {plan.chosen.front()}}).has_value();
    // A table that was replaced under the snapshot would look empty too.
    if (!has_row) sources_.CheckSnapshots();
  });
  return has_row;
}

void RemoveInstance(const RunningJobs& asked, source::Sources& sources) {
  if (TakeLoggedRemoval(asked)) return;
  const RunningJob& first = asked.front();
  RunOptions options = first.options;
  options.allow_deletes = true;
  options.skips_gone_tables = false;
  const job::Jobs others = OtherJobsOfGroup(asked);
  Report report(others, first.instance, first.logged.run_id, first.logged.started_by);
  RunningJobs all = StartJobs(others, first.instance, options, report);
  LockTargets(all);
  TakeTurns(all);
  for (const RunningJob& running : asked) {
    all.push_back({.job = running.job,
                   .instance = running.instance,
                   .options = options,
                   .logged = running.logged,
                   .result = running.result});
  }

  DeleteScopes(DescribeJobs(all, ConnectJobs(all, sources), sources), sources);
  for (const RunningJob& running : all) {
    catalog::DeleteCheckpoints(running.name(), running.instance);
    NoteRemoval(running.result);
    running.result.watermark.reset();
  }
  for (const job::Job& other : others) catalog::ForgetUnusedTurns(other.target(), first.instance);
  Log(report.WithResults());
}

}  // namespace tablesync::run
