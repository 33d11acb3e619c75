#include "job/past.h"

#include "job/column_options.h"
#include "job/table_rule.h"

namespace tablesync::job {
namespace {

// A shared column keeps its name until all of its jobs want the new one, as when tenants migrate
// one by one.
core::Options PinnedNames(const catalog::Definition& job, const catalog::StoredShape& stored,
                          const core::Names& source) {
  const core::Options wanted = TargetNames(core::JobSpec(job.effective), source);
  std::vector<catalog::StoredColumn> renamed = stored.columns;
  std::erase_if(renamed, [&](const auto& column) {
    return core::Find(wanted, column.source).value_or(column.name) == column.name;
  });
  core::Options pinned;
  if (renamed.empty()) return pinned;
  for (const catalog::Definition& other : catalog::JobsOfTarget(job.target())) {
    if (other.name == job.name) continue;
    const catalog::KnownShape theirs = catalog::LoadKnownShape(other.name);
    const core::Options their_names =
        TargetNames(core::JobSpec(other.effective), theirs.seen.ColumnNames());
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
void AddRawColumns(const catalog::Definition& job, const Plan& plan, catalog::StoredShape& stored) {
  if (!plan.spec.transform) return;
  const core::Names raw = catalog::LoadKnownTarget(job.target()).raw_columns;
  for (catalog::StoredColumn& column : stored.columns) {
    if (!stored.has_run && core::Contains(raw, column.name)) column.transform.clear();
  }
  for (const MappedColumn& column : plan.map.columns()) {
    if (!column.source || stored.Named(column.name) != nullptr || !core::Contains(raw, column.name))
      continue;
    const source::Column& source = plan.column(*column.source);
    if (stored.From(source.name) == nullptr)
      stored.columns.push_back(
          {.source = source.name, .name = column.name, .type = source.declared.QualifiedSql()});
  }
}

// A column that another job fills must not be set aside for one of ours that wants its name.
void KeepSharedColumns(const catalog::Definition& job, const Plan& plan, core::Names& retired) {
  if (std::none_of(retired.begin(), retired.end(),
                   [&](const auto& name) { return plan.map.ForTargetName(name) != nullptr; }))
    return;
  for (const catalog::Definition& other : catalog::JobsOfTarget(job.target())) {
    if (other.name == job.name) continue;
    const catalog::StoredShape theirs = catalog::LoadKnownShape(other.name).stored;
    std::erase_if(retired, [&](const auto& name) { return theirs.Named(name) != nullptr; });
  }
}

// Columns that are private now, and that the options may mean by an old name, or cannot name at
// all.
PrivateColumns StillPrivate(const catalog::Definition& previous, const catalog::KnownShape& known,
                            const core::Options& options) {
  core::Names columns = known.gone;
  for (const auto& [old_name, name] : known.renamed) {
    const auto names_it = [&, &old = old_name](const char* option) {
      return !ColumnsNamedIn(options, option, {old}).empty();
    };
    const bool is_given = !ColumnsNamedIn(options, "transform", {name}).empty();
    if ((names_it("except_columns") || names_it("transform")) && !is_given &&
        !core::Contains(columns, name))
      columns.push_back(name);
  }
  return PrivateColumns::OfJob(previous.given, columns);
}

}  // namespace

Past PastOf(const catalog::Definition& job, const Plan& plan, const catalog::KnownShape& known) {
  Past past{.shape = known.stored, .is_shared = catalog::HasOtherJobs(job)};
  AddRawColumns(job, plan, past.shape);
  KeepSharedColumns(job, plan, past.shape.retired);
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

Hindsight HindsightOf(const catalog::Definition& job, const catalog::KnownShape& known,
                      const core::Names& source) {
  return {.gone = known.gone,
          .pinned = PinnedNames(job, known.stored, source),
          .detects_key = DetectsKey(job),
          .had_key = known.had_key};
}

bool DetectsKey(const catalog::Definition& job) {
  const core::Choice choice = core::ChoiceOf(job.given, "key");
  return choice == core::Choice::kDefault || choice == core::Choice::kAuto;
}

bool HasHadKey(const catalog::Definition& job, const Plan& plan, const catalog::KnownShape& known) {
  return DetectsKey(job) && !plan.key.empty() &&
         (known.had_key || plan.source.HasKeyWithin(plan.Names(plan.key)));
}

void AssumeStoredColumns(const Plan& plan, const std::optional<catalog::Definition>& previous,
                         catalog::StoredShape& stored) {
  const Oid table = pg::FindRelation(plan.target);
  if (!stored.columns.empty() || !OidIsValid(table)) return;
  const core::Names present = pg::DescribeTable(table, NoLock).ColumnNames();
  const bool are_raw =
      previous && previous->target() == plan.spec.target && !previous->Option("transform");
  for (const MappedColumn& column : plan.map.columns()) {
    if (!column.source) continue;
    const source::Column& source = plan.column(*column.source);
    const bool has_old_name =
        !core::Contains(present, column.name) && core::Contains(present, source.name);
    stored.columns.push_back({.source = source.name,
                              .name = has_old_name ? source.name : column.name,
                              .type = (are_raw ? source.declared : column.type).QualifiedSql(),
                              .transform = are_raw ? "" : column.TransformSql()});
  }
}

void CarryOver(const catalog::Definition& previous, const catalog::KnownShape& known,
               core::Dialect dialect, core::Quoting quoting, core::Options& options) {
  const PrivateColumns still_private = StillPrivate(previous, known, options);
  ColumnRenames renames{.before = known.seen.ColumnNames(), .dialect = dialect, .quoting = quoting};
  for (const auto& [old_name, name] : known.renamed) {
    if (core::FindName(renames.before, old_name)) continue;
    renames.before.push_back(old_name);
    renames.new_names[old_name] = name;
  }
  if (!renames.new_names.empty()) FollowRenames(renames, options);
  still_private.AddTo(options);
  if (core::JobSpec(options).on_schema_change != core::OnSchemaChange::kIgnore) return;
  // The target's columns have kept their names through these renames.
  const core::Options kept = ParseColumnObject(previous.Option("rename"), "rename");
  core::Options names = ParseColumnObject(core::Find(options, "rename"), "rename");
  for (const auto& [old_name, name] : known.renamed) {
    if (kept.contains(name)) names.emplace(name, kept.at(name));
  }
  SetColumnObject(options, "rename", names);
}

}  // namespace tablesync::job
