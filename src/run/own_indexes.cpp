#include "run/own_indexes.h"

#include "catalog/checkpoints.h"
#include "pg/session.h"
#include "target/indexes.h"

namespace tablesync::run {
namespace {

using catalog::StoredShape;
using job::MappedColumn;
using job::Plan;

// The key that a run gave the table. Nothing if the table, or its primary key, is now the user's.
std::optional<core::Names> OwnKey(const OpenJob& job, const target::Target& target) {
  const std::optional<core::Names> key = catalog::LoadKnownTarget(job.job.target()).key;
  if (!key || !pg::ActsFor(target.table.owner)) return std::nullopt;
  const core::Names present = target::KeyOfTable(target);
  return present.empty() || present == *key ? key : std::nullopt;
}

}  // namespace

core::Names KeyOf(const Plan& plan) {
  core::Names names;
  for (const MappedColumn* column : plan.map.WithRole(job::Role::kKey))
    names.push_back(column->name);
  return names;
}

bool ReleaseOldKey(const OpenJob& job, const target::Target& target, bool is_shared,
                   StoredShape& stored) {
  const core::Names key = KeyOf(job.plan);
  // The table may be from an earlier job, or from a release that remembered no shape.
  if (!stored.has_run) stored.key = is_shared ? key : OwnKey(job, target).value_or(key);
  if (std::is_permutation(key.begin(), key.end(), stored.key.begin(), stored.key.end()))
    return false;
  target::ReleaseKey(target, stored.key, OwnKey(job, target).has_value());
  stored.former_key = stored.key;
  catalog::StartOver(job.name(), std::nullopt);
  return true;
}

void BuildNewKey(const OpenJob& job, const target::Target& target) {
  if (!OwnKey(job, target)) return;
  if (!job.plan.key.empty()) target::BuildKey(target);
  catalog::KnownTarget own = catalog::LoadKnownTarget(job.job.target());
  const core::Names present = target::KeyOfTable(target);
  own.key = present.empty() ? KeyOf(job.plan) : present;
  catalog::SaveKnownTarget(job.job.target(), own);
}

core::Names WantedIndexes(const OpenJob& job) {
  if (job.plan.spec.indexes == core::Indexes::kKey) return {};
  core::Options names;
  for (const MappedColumn& column : job.plan.map.columns()) {
    // A transform's values may be too long for an index.
    if (column.source && !column.transform)
      names[job.plan.column(*column.source).name] = column.name;
  }
  std::set<std::string> wanted;
  for (const core::Names& index : job.reader->ReadIndexes()) {
    core::Names columns;
    for (const std::string& name : index) columns.push_back(core::Find(names, name).value_or(""));
    if (!core::Contains(columns, "") && columns != KeyOf(job.plan))
      wanted.insert(core::FormatList(columns));
  }
  return {wanted.begin(), wanted.end()};
}

void DropOldIndexes(const OpenJob& job, const target::Target& target, const core::Names& wanted) {
  if (!pg::ActsFor(target.table.owner)) return;
  catalog::KnownTarget own = catalog::LoadKnownTarget(job.job.target());
  std::set<std::string> needed(wanted.begin(), wanted.end());
  for (const catalog::Definition& other : catalog::JobsOfTarget(job.job.target())) {
    if (other.name == job.name()) continue;
    const core::Names theirs = catalog::LoadKnownShape(other.name).stored.indexes;
    needed.insert(theirs.begin(), theirs.end());
  }
  std::erase_if(own.plain, [&](const auto& index) {
    if (!needed.contains(index.first)) target::DropPlainIndex(target, index.second);
    return !needed.contains(index.first);
  });
  catalog::SaveKnownTarget(job.job.target(), own);
}

bool DropOutgrownIndexes(const OpenJob& job, const target::Target& target) {
  if (job.plan.spec.indexes == core::Indexes::kKey || !pg::ActsFor(target.table.owner))
    return false;
  catalog::KnownTarget own = catalog::LoadKnownTarget(job.job.target());
  const std::size_t dropped = std::erase_if(own.plain, [&](const auto& index) {
    const bool is_outgrown =
        target::IsOutgrown(job.plan, target, index.second, core::ParseList(index.first, "columns"));
    if (is_outgrown) target::DropPlainIndex(target, index.second);
    return is_outgrown;
  });
  if (dropped > 0) catalog::SaveKnownTarget(job.job.target(), own);
  return dropped > 0;
}

void CreateNewIndexes(const OpenJob& job, const target::Target& target, const core::Names& wanted) {
  if (!pg::ActsFor(target.table.owner)) {
    pg::Warn(job.definition().Label() + ": only the owner of " + job.job.target() +
             " can change its indexes");
    return;
  }
  catalog::KnownTarget own = catalog::LoadKnownTarget(job.job.target());
  for (const std::string& columns : wanted) {
    if (!own.plain.contains(columns))
      own.plain[columns] =
          target::CreatePlainIndex(job.plan, target, core::ParseList(columns, "columns"));
  }
  catalog::SaveKnownTarget(job.job.target(), own);
}

}  // namespace tablesync::run
