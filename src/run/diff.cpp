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
  const pg::RoleSwitch owner(job::OwnerOf(job.definition));
  const pg::Settings settings(job::FixedSettings(job.definition));
  source::Sources sources(catalog::NotesOfServer);
  for (const pg::Value& instance : instances) {
    source::Reader reader(job.definition.effective, sources, instance);
    read::ListDifferences(DescribeAndPlan(job.definition, reader, instance, ForeignTable::kLeave),
                          reader, emit);
  }
  sources.CheckSnapshots();
}

}  // namespace tablesync::run
