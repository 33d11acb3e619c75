#include "run/locks.h"

#include "catalog/turns.h"
#include "pg/named_locks.h"

namespace tablesync::run {

namespace {

// Instances run side by side, unless their times must rise in the order of their commits.
bool StampsRows(const RunningJobs& jobs) {
  return std::any_of(jobs.begin(), jobs.end(), [](const RunningJob& running) {
    return running.definition().Option("synced_at").has_value();
  });
}

}  // namespace

job::Jobs LockDefinitions(const job::Jobs& jobs, const RunOptions& options) {
  std::optional<catalog::Definition> group = jobs.front().group;
  if (group) group = catalog::OpenDefinition(group->name, "group", ShareLock);
  const bool locks_all = group && options.locks_whole_group;
  if (locks_all) pg::LockUntilCommit(pg::LockSpace::kMembers, group->name, ShareLock);
  job::Jobs current;
  for (const job::Job& job : jobs) {
    const catalog::Definition& now =
        current
            .emplace_back(
                catalog::OpenDefinition(job.name(), "job", locks_all ? NoLock : ShareLock), group)
            .definition;
    if (now.owner != job.definition.owner || now.group_name() != job.definition.group_name()) {
      throw core::Error(core::sqlstate::kObjectInUse,
                        now.Label() + " was redefined as its run began", "Run it again.");
    }
  }
  return current;
}

void LockTargets(const RunningJobs& jobs) {
  std::map<std::string, const RunningJob*> targets;  // sorted, so that two runs cannot deadlock
  for (const RunningJob& running : jobs) targets.emplace(running.job.target(), &running);
  const bool runs_alone = StampsRows(jobs) || (!jobs.empty() && jobs.front().options.runs_alone);
  for (const auto& entry : targets) {
    const RunningJob& running = *entry.second;
    running.Phase("waiting", [&] {
      pg::LockUntilCommit(pg::LockSpace::kTarget, entry.first,
                          running.instance && !runs_alone ? ShareLock : ExclusiveLock);
      if (!running.instance || runs_alone) return;
      pg::LockUntilCommit(pg::LockSpace::kInstance, entry.first + " " + *running.instance,
                          ExclusiveLock);
    });
  }
}

TimestampTz TakeTurns(const RunningJobs& jobs) {
  std::map<std::string, TimestampTz> turns;
  for (const RunningJob& running : jobs) turns.emplace(running.job.target(), 0);
  TimestampTz stamp = GetCurrentTimestamp();
  if (StampsRows(jobs) && jobs.front().instance) {
    for (const auto& [target, turn] : turns) stamp = catalog::TakeTurn(target, "", stamp);
  }
  for (auto& [target, turn] : turns)
    turn = stamp = catalog::TakeTurn(target, jobs.front().InstanceKey(), stamp);
  // If the clock has gone back, a later target has raised the stamp beyond the earlier ones' turns.
  for (const auto& [target, turn] : turns) {
    if (turn < stamp) catalog::TakeTurn(target, jobs.front().InstanceKey(), stamp);
  }
  return stamp;
}

}  // namespace tablesync::run
