#include "run/diff.h"

#include "catalog/checkpoints.h"
#include "catalog/managed.h"
#include "pg/session.h"
#include "run/describe.h"

namespace tablesync::run {

void Diff(const job::Job& job, const read::EmitDifference& emit) {
  std::vector<pg::Value> instances{std::nullopt};
  if (job.HasInstances()) {
    const core::Names stored = catalog::StoredInstances(job.group->name);
    instances.assign(stored.begin(), stored.end());
  }
  // Describing may alter the foreign table and the job's options, which is for a run to keep.
  pg::Rehearse([&] {
    const pg::RoleSwitch owner(job::OwnerOf(job.definition));
    core::Options fixed = job::FixedSettings(job.definition);
    fixed["client_min_messages"] = "warning";
    const pg::Settings settings(fixed);
    source::Sources sources(catalog::NotesOfServer);
    for (const pg::Value& instance : instances) {
      source::Reader reader(job.definition.effective, sources, instance);
      const Described described = DescribeStored(job.definition, reader);
      const job::Plan plan = PlanJob(described, reader, instance);
      read::ListDifferences(plan, job::PastOf(described.job, plan, described.known), reader, emit);
    }
    sources.CheckSnapshots();
  });
}

}  // namespace tablesync::run
