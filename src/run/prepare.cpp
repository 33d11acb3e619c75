#include "run/prepare.h"

#include "catalog/checkpoints.h"
#include "catalog/schema_changes.h"
#include "job/scope_key.h"
#include "run/describe.h"
#include "run/foreign_partitions.h"
#include "run/own_indexes.h"
#include "target/indexes.h"

namespace tablesync::run {
namespace {

using catalog::KnownShape;
using catalog::StoredShape;
using core::Quoted;
using job::MappedColumn;
using job::Plan;
using target::Evolution;

// The target's other jobs must not rename or transform the same values again.
void TellOtherJobs(const OpenJob& job, const Evolution& evolution) {
  std::set<std::string> same_rows;
  for (const catalog::Definition& other : job::JobsSharingRows(job.definition()))
    same_rows.insert(other.name);
  for (const catalog::Definition& other : catalog::JobsOfTarget(job.job.target())) {
    KnownShape theirs = catalog::LoadKnownShape(other.name);
    if (other.name == job.name() || theirs.seen.columns.empty()) continue;
    theirs.stored.Rename(evolution.renames);
    for (catalog::StoredColumn& column : theirs.stored.columns) {
      const bool is_done = (evolution.transforms_in_actions || same_rows.contains(other.name)) &&
                           evolution.transformed.contains(column.name);
      if (is_done) column.transform = job.plan.map.ForTargetName(column.name)->TransformSql();
    }
    catalog::SaveKnownShape(other.name, theirs);
  }
}

void NoteEvolution(const OpenJob& job, const Evolution& evolution, StoredShape& stored) {
  const std::string& target = job.job.target();
  if (!evolution.renames.empty() || !evolution.transformed.empty()) TellOtherJobs(job, evolution);
  if (!evolution.renames.empty()) {
    stored.Rename(evolution.renames);
    catalog::SaveRenamedColumns(target, evolution.renames);
    catalog::KnownTarget own = catalog::LoadKnownTarget(target);
    own.Rename(evolution.renames);
    catalog::SaveKnownTarget(target, own);
  }
  for (const std::string& column : evolution.added) catalog::ForgetColumn(target, column);
  for (const std::string& column : evolution.to_fill)
    catalog::ForgetColumn(target, column, job.name());
  if (job.options.is_dry && evolution.AltersTable())
    pg::Notice(job.definition().Label() + " would alter " + target + ": " + evolution.Describe());
}

// A column that a history fills again still has its old values, which a backfill would overwrite.
// A comparison of all rows opens new versions instead.
void KeepOldValues(const OpenJob& job, const Evolution& evolution, const StoredShape& stored) {
  if (!job.plan.policy().KeepsVersions() || !stored.has_run) return;
  for (const std::string& name : stored.retired) {
    if (job.plan.map.ForTargetName(name) == nullptr || core::Contains(evolution.added, name))
      continue;
    catalog::CountAsFilled(job.job.target(), name, job.name());
    catalog::StartOver(job.name(), std::nullopt);
  }
}

void RememberColumns(const target::Target& target, const Plan& plan, const Evolution& evolution,
                     StoredShape& stored) {
  const StoredShape before = stored;
  stored.columns.clear();
  for (const target::LayoutColumn& column : target.columns) {
    const MappedColumn& mapped = *column.mapped;
    if (!mapped.source) continue;
    // While a type is put off, the old one stays here, so that each run tries again.
    const catalog::StoredColumn* old =
        evolution.put_off.contains(mapped.name) ? before.Named(mapped.name) : nullptr;
    stored.columns.push_back({.source = plan.column(*mapped.source).name,
                              .name = mapped.name,
                              .type = old != nullptr ? old->type : mapped.type.QualifiedSql(),
                              .transform = mapped.TransformSql()});
  }
  stored.synced_at = plan.spec.synced_at;
  if (before.has_run) {
    for (const catalog::StoredColumn& column : before.columns) {
      if (stored.Named(column.name) == nullptr) stored.retired.push_back(column.name);
    }
    if (!before.synced_at.empty() && before.synced_at != stored.synced_at)
      stored.retired.push_back(before.synced_at);
  }
  std::erase_if(stored.retired, [&](const std::string& name) {
    return job::FindColumn(target.table, name) == nullptr ||
           plan.map.ForTargetName(name) != nullptr;
  });
}

void RememberRawColumns(const std::string& target, const StoredShape& stored) {
  catalog::KnownTarget known = catalog::LoadKnownTarget(target);
  const core::Names before = known.raw_columns;
  for (const catalog::StoredColumn& column : stored.columns) {
    if (!column.transform.empty()) std::erase(known.raw_columns, column.name);
    if (column.transform.empty() && !core::Contains(before, column.name))
      known.raw_columns.push_back(column.name);
  }
  if (known.raw_columns != before) catalog::SaveKnownTarget(target, known);
}

catalog::SchemaChanges StandingChanges(const Plan& plan, const Evolution& evolution,
                                       const StoredShape& stored) {
  catalog::SchemaChanges standing;
  if (plan.spec.on_schema_change == core::OnSchemaChange::kIgnore) return standing;
  for (const std::string& name : stored.retired) {
    standing.push_back(
        {.change = "dropped",
         .name = name,
         .detail = "column " + Quoted(name) + " is no longer filled, and keeps its values"});
  }
  for (const auto& [name, why] : evolution.put_off)
    standing.push_back({.change = "retyped", .name = name, .detail = why});
  for (const auto& [source, name] : plan.pinned) {
    standing.push_back(
        {.change = "renamed",
         .name = source,
         .detail = "column " + Quoted(name) +
                   " keeps its name until the target's other jobs want the new one too"});
  }
  if (const core::Names key = plan.Names(plan.key);
      plan.key_may_repeat && !plan.source.HasKeyWithin(key)) {
    standing.push_back(
        {.change = "key",
         .name = core::FormatList(key),
         .detail =
             "the source no longer has this key, and two rows that share it will fail the run"});
  }
  return standing;
}

}  // namespace

Prepared Prepare(const OpenJob& job, source::Sources& sources, TimestampTz stamp) {
  Prepared prepared;
  job.Phase("preparing", [&] {
    const Plan& plan = job.plan;
    // Anew, since another job of this run may have changed the table.
    const KnownShape before = catalog::LoadKnownShape(job.name());
    const job::Past past = job::PastOf(job.definition(), plan, before);
    const target::Preparation change = target::PrepareTarget(plan, past, stamp);
    CheckForeignPartitions(plan, sources);
    job.result.written.updated += change.transformed_rows;

    KnownShape known = before;
    StoredShape& stored = known.stored;
    if (change.created) {
      if (job.options.is_dry)
        pg::Notice(job.definition().Label() + " would create " + job.job.target());
      target::SetComments(plan, job.reader->ReadComments());
      catalog::SaveKnownTarget(job.job.target(), {.key = KeyOf(plan)});
      stored = {.has_run = true, .key = KeyOf(plan)};
    }
    // A release that remembered no shape has still listed the columns that it filled.
    if (!stored.has_run) stored.retired = job.LoadCheckpoint().columns;
    NoteEvolution(job, change.evolution, stored);
    KeepOldValues(job, change.evolution, stored);
    const target::Target target(plan);
    RememberColumns(target, plan, change.evolution, stored);
    if (change.created || stored != before.stored || !stored.has_run)
      RememberRawColumns(job.job.target(), stored);
    prepared = {.created = change.created,
                .has_new_key = ReleaseOldKey(job, target, past.is_shared, stored),
                .indexes = WantedIndexes(job),
                .added = change.evolution.added};
    prepared.former_key = stored.former_key;
    prepared.has_new_indexes = std::set(prepared.indexes.begin(), prepared.indexes.end()) !=
                               std::set(stored.indexes.begin(), stored.indexes.end());
    if (prepared.has_new_indexes) DropOldIndexes(job, target, prepared.indexes);
    prepared.has_new_indexes |= DropOutgrownIndexes(job, target);
    stored.has_run = true;
    known.had_key = job::HasHadKey(job.definition(), plan, known);
    if (known != before) catalog::SaveKnownShape(job.name(), known);
    catalog::SaveStandingChanges(job.definition(), StandingChanges(plan, change.evolution, stored));
  });
  return prepared;
}

void BuildIndexes(const OpenJob& job, const Prepared& prepared) {
  const Plan& plan = job.plan;
  job.Phase("indexing", [&] {
    if (prepared.created) target::CompleteNewTarget(target::Target(plan));
    if (prepared.has_new_key) BuildNewKey(job, target::Target(plan));
    if (plan.policy().KeepsVersions()) target::EnforceOneOpenVersion(target::Target(plan));
    if (prepared.has_new_indexes) CreateNewIndexes(job, target::Target(plan), prepared.indexes);
    if (!prepared.has_new_key && !prepared.has_new_indexes) return;
    KnownShape known = catalog::LoadKnownShape(job.name());
    known.stored.key = KeyOf(plan);
    known.stored.indexes = prepared.indexes;
    catalog::SaveKnownShape(job.name(), known);
  });
}

}  // namespace tablesync::run
