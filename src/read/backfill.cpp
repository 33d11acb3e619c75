#include "read/backfill.h"

#include "read/source_rows.h"

namespace tablesync::read {

std::optional<target::Backfill> ReadBackfill(const Context& context, const Window& window,
                                             const catalog::Checkpoint& checkpoint,
                                             const core::Names& to_fill) {
  const Plan& plan = context.plan;
  const Target& target = context.target;
  const bool updates_everything =
      window.IsComplete() && plan.update_columns.empty() && plan.policy().UpdatesInPlace();
  const bool can_find_rows = !plan.key.empty() || plan.cursor;
  if (updates_everything || !can_find_rows) return std::nullopt;

  target::Backfill backfill;
  for (std::size_t position = target.first_value; position < target.columns.size(); ++position) {
    if (!target.columns[position].mapped->source) continue;
    const std::string& name = target.columns[position].mapped->name;
    if (core::Contains(to_fill, name) ||
        (!checkpoint.columns.empty() && !core::Contains(checkpoint.columns, name))) {
      backfill.columns.push_back(position);
    }
  }
  if (backfill.columns.empty()) return std::nullopt;

  Positions wanted = backfill.columns;
  // A row that the target refuses may have to be found again by its cursor.
  if (plan.cursor && plan.spec.sets_aside && target.PositionOf(*plan.cursor))
    wanted.push_back(*target.PositionOf(*plan.cursor));
  source::ReadStats stats;
  window.WithAllRows([&](const std::string& condition) {
    // Without a key, a row is found by all of its other values.
    SourceRows rows(
        context.CountingIn(stats),
        {.condition = condition, .only = plan.key.empty() ? std::nullopt : std::optional(wanted)});
    backfill.rows = Stage(target, rows);
  });
  context.stats.bytes_read += stats.bytes_read;
  context.stats.values_changed += stats.values_changed;
  // A row whose key is bad is not in the target.
  backfill.rejects = std::move(stats.rejects);
  std::erase_if(backfill.rejects, [&](const core::Reject& reject) {
    return !plan.key.empty() && reject.target_key.empty();
  });
  return backfill;
}

std::optional<target::Backfill> ReadForNewKey(const Context& context, const Window& window,
                                              const core::Names& former_key) {
  const Target& target = context.target;
  target::Backfill backfill;
  for (std::size_t position = 0; position < target.columns.size(); ++position) {
    if (core::Contains(former_key, target.columns[position].mapped->name))
      backfill.columns.push_back(position);
  }
  if (target.key_width == 0 || former_key.empty() || backfill.columns.size() != former_key.size() ||
      pg::Execute("SELECT FROM " + target.Sql() +
                  core::Where(core::AllOf({target.InScope(), target.LacksKey()})) + " LIMIT 1")
              .processed == 0) {
    return std::nullopt;
  }
  source::ReadStats stats;
  window.WithAllRows([&](const std::string& condition) {
    SourceRows rows(context.CountingIn(stats), {.condition = condition});
    backfill.rows = Stage(target, rows);
  });
  context.stats.bytes_read += stats.bytes_read;
  return backfill;
}

}  // namespace tablesync::read
