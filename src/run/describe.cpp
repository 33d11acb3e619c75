#include "run/describe.h"

#include "catalog/managed.h"
#include "job/column_options.h"
#include "run/source_changes.h"

namespace tablesync::run {
namespace {

// A shared column keeps its name until all of its jobs want the new one, as when tenants migrate
// one by one.
core::Options PinnedNames(const Described& described, const core::Names& source) {
  const core::Options wanted = job::TargetNames(core::JobSpec(described.job.effective), source);
  std::vector<catalog::StoredColumn> renamed = described.known.stored.columns;
  std::erase_if(renamed, [&](const auto& column) {
    return core::Find(wanted, column.source).value_or(column.name) == column.name;
  });
  core::Options pinned;
  if (renamed.empty()) return pinned;
  for (const catalog::Definition& other : catalog::JobsOfTarget(described.job.target())) {
    if (other.name == described.job.name) continue;
    const catalog::KnownShape theirs = catalog::LoadKnownShape(other.name);
    const core::Options their_names =
        job::TargetNames(core::JobSpec(other.effective), theirs.seen.ColumnNames());
    for (const catalog::StoredColumn& column : renamed) {
      const catalog::StoredColumn* shared = theirs.stored.Named(column.name);
      const pg::Value their_name =
          shared == nullptr ? std::nullopt : core::Find(their_names, shared->source);
      if (their_name && their_name != wanted.at(column.source)) pinned[column.source] = column.name;
    }
  }
  return pinned;
}

// The table may hold raw values that this job has not written, or not lately.
void AddRawColumns(const catalog::Definition& job, const job::Plan& plan,
                   catalog::StoredShape& stored) {
  if (!plan.spec.transform) return;
  const core::Names raw = catalog::LoadKnownTarget(job.target()).raw_columns;
  for (catalog::StoredColumn& column : stored.columns) {
    if (!stored.has_run && core::Contains(raw, column.name)) column.transform.clear();
  }
  for (const job::MappedColumn& column : plan.map.columns()) {
    if (!column.source || stored.Named(column.name) != nullptr || !core::Contains(raw, column.name))
      continue;
    const source::Column& source = plan.column(*column.source);
    if (stored.From(source.name) == nullptr)
      stored.columns.push_back(
          {.source = source.name, .name = column.name, .type = source.declared.QualifiedSql()});
  }
}

}  // namespace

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
  return job::MakePlan(described.job.effective, reader.shape(), instance,
                       {.gone = described.known.gone,
                        .pinned = PinnedNames(described, source::NamesOf(reader.columns())),
                        .detects_key = DetectsKey(described.job),
                        .had_key = described.known.had_key});
}

target::Past PastOf(const catalog::Definition& job, const job::Plan& plan,
                    const catalog::KnownShape& known) {
  target::Past past{.shape = known.stored, .is_shared = catalog::HasOtherJobs(job)};
  AddRawColumns(job, plan, past.shape);
  const bool has_new_transform =
      std::any_of(plan.map.columns().begin(), plan.map.columns().end(), [&](const auto& column) {
        const catalog::StoredColumn* stored =
            column.transform ? past.shape.From(plan.column(*column.source).name) : nullptr;
        return stored != nullptr && stored->transform != column.transform->sql;
      });
  if (!past.is_shared || !has_new_transform) return past;
  for (const catalog::Definition& other : catalog::JobsOfTarget(job.target())) {
    if (other.name != job.name && other.Option("transform") != plan.spec.transform)
      past.shares_transforms = false;
  }
  return past;
}

}  // namespace tablesync::run
