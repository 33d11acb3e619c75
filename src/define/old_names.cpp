#include "define/old_names.h"

#include "job/column_options.h"
#include "job/table_rule.h"

namespace tablesync::define {
namespace {

// Columns that are private now, and that the options may mean by an old name, or cannot name at
// all.
job::PrivateColumns StillPrivate(const catalog::Definition& previous,
                                 const catalog::KnownShape& known, const core::Options& options) {
  core::Names columns = known.gone;
  for (const auto& [old_name, name] : known.renamed) {
    const auto names_it = [&, &old = old_name](const char* option) {
      return !job::ColumnsNamedIn(options, option, {old}).empty();
    };
    const bool is_given = !job::ColumnsNamedIn(options, "transform", {name}).empty();
    if ((names_it("except_columns") || names_it("transform")) && !is_given &&
        !core::Contains(columns, name))
      columns.push_back(name);
  }
  return job::PrivateColumns::OfJob(previous.given, columns);
}

}  // namespace

void CarryOver(const catalog::Definition& previous, const catalog::KnownShape& known,
               const source::Reader& reader, core::Options& options) {
  const job::PrivateColumns still_private = StillPrivate(previous, known, options);
  job::ColumnRenames renames{
      .before = known.seen.ColumnNames(), .dialect = reader.dialect(), .quoting = reader.quoting()};
  for (const auto& [old_name, name] : known.renamed) {
    if (core::FindName(renames.before, old_name)) continue;
    renames.before.push_back(old_name);
    renames.new_names[old_name] = name;
  }
  if (!renames.new_names.empty()) job::FollowRenames(renames, options);
  still_private.AddTo(options);
  if (core::JobSpec(options).on_schema_change != core::OnSchemaChange::kIgnore) return;
  // The target's columns have kept their names through these renames.
  const core::Options kept = job::ParseColumnObject(previous.Option("rename"), "rename");
  core::Options names = job::ParseColumnObject(core::Find(options, "rename"), "rename");
  for (const auto& [old_name, name] : known.renamed) {
    if (kept.contains(name)) names.emplace(name, kept.at(name));
  }
  job::SetColumnObject(options, "rename", names);
}

}  // namespace tablesync::define
