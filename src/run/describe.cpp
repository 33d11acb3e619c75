#include "run/describe.h"

#include "catalog/managed.h"
#include "run/source_changes.h"

namespace tablesync::run {

void Describe(Described& described, source::Reader& reader) {
  reader.Describe(catalog::IsManaged);
  FollowSource(described.job, described.known, reader);
  reader.Prepare(described.job.effective);
}

Described DescribeStored(const catalog::Definition& job, source::Reader& reader) {
  Described described{.job = job};
  described.known = catalog::LoadKnownShape(job.name, &described.job);
  const Described before = described;
  Describe(described, reader);
  if (XactReadOnly) return described;
  if (described.known != before.known) catalog::SaveKnownShape(job.name, described.known);
  if (described.job.effective != before.job.effective) catalog::SaveDefinition(described.job);
  return described;
}

job::Plan PlanJob(const Described& described, const source::Reader& reader,
                  const pg::Value& instance) {
  return job::MakePlan(
      described.job.effective, reader.shape(), instance,
      job::HindsightOf(described.job, described.known, source::NamesOf(reader.columns())));
}

}  // namespace tablesync::run
