#include "run/lock_budget.h"

#include "pg/lock_room.h"

namespace tablesync::run {
namespace {

// A table with its key's index, and its table of long values with that one's index.
constexpr int64 kLocksOfNewTable = 4;

// Planning a statement locks each partition and each index.
int64 LocksOfTables(const core::Names& oids) {
  return catalog::Query(R"(
      WITH RECURSIVE part (id) AS (
        SELECT unnest($1::oid[])
        UNION
        SELECT inhrelid FROM part JOIN pg_inherits ON inhparent = id)
      SELECT sum(1 + (SELECT count(*) FROM pg_index WHERE indrelid = id)) FROM part)",
                        {"{" + core::Join(oids) + "}"})
      .Number();
}

}  // namespace

void BudgetLocks(std::span<const AtomicRun> runs, RunOptions& options) {
  if (options.has_lock_budget) return;
  std::set<std::string> jobs;
  std::set<std::string> targets;
  std::size_t instance_locks = 0;
  for (const AtomicRun& run : runs) {
    if (run.instance) instance_locks += run.jobs.size();
    for (const job::Job& job : run.jobs) {
      jobs.insert(job.name());
      targets.insert(job.target());
    }
  }
  options.locks_whole_group |= pg::AreManyLocks(jobs.size());
  options.runs_alone |= runs.size() > 1 && pg::AreManyLocks(instance_locks);

  // Each job locks its foreign table, and each target's name is locked.
  auto needed = static_cast<int64>(jobs.size() + targets.size());
  core::Names oids;
  for (const std::string& target : targets) {
    const core::Names name = pg::SplitName(target);
    // Without a check of rights, which is for the job's owner to pass.
    const Oid oid = pg::Guard([&] {
      return get_relname_relid(name.back().c_str(), get_namespace_oid(name.front().c_str(), true));
    });
    if (OidIsValid(oid)) {
      oids.push_back(std::to_string(oid));
    } else {
      needed += kLocksOfNewTable;
    }
  }
  pg::RequireLockRoomHere(needed + LocksOfTables(oids));
  options.has_lock_budget = true;
}

}  // namespace tablesync::run
