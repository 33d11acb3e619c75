#include "read/by_cursor.h"

#include "read/by_comparison.h"

namespace tablesync::read {
namespace {

using target::Staged;

// Of two source rows with one key, a window may hold only the older. This drops the rows for which
// the target already has a greater cursor, unless a row with that one would have been read too. The
// cursor has then gone back, as when an update with an earlier time commits later.
Rows WithoutOutdated(const Context& context, const Window& window, Rows staged) {
  const Plan& plan = context.plan;
  const Target& target = context.target;
  const auto cursor = target.PositionOf(*plan.cursor);
  if (!cursor || *cursor < target.match_width || !plan.CursorIsArithmetic() ||
      target.columns[*cursor].type.Category() != plan.column(*plan.cursor).type.Category()) {
    return staged;
  }
  const std::string stored = target.Column(*cursor);
  // A date in the future is a mistake, and must not keep its correction out.
  const std::string is_real =
      plan.column(*plan.cursor).type.IsDateOrTimestamp()
          ? stored +
                " <= " + core::Literal(Watermark(plan, context.reader.Now(), {}).LatestUsable())
          : stored + " IS NOT NULL";
  auto kept = std::make_unique<pg::RowStore>(staged->types());
  std::string wins = stored + " <= " + Staged(*cursor);
  if (const pg::Value start = window.ReadsAllAbove())
    wins +=
        " OR " + Staged(*cursor) + " >= " + core::Literal(*start) + "::" + plan.CursorType().Sql();
  const std::string is_newer = "(" + wins + ") IS NOT TRUE";
  target.ForEach(
      "SELECT * FROM _sync_rows s WHERE " +
          target.Lacks(core::AllOf({target.KeysMatch(), target.IsOpen(), is_real, is_newer})),
      *staged, [&](const pg::Row& row) { kept->Add(row); }, target.ByKey());
  return kept;
}

}  // namespace

CursorReading ReadByCursor(const Context& context, Window& window, const core::ReadFacts& facts,
                           bool follows_earlier_run) {
  const Target& target = context.target;
  const source::ReadStats before = context.stats;
  ChangeSet changes;
  {
    SourceRows rows(context, {.condition = window.condition(),
                              .watermark = window.watermark(),
                              .retry = window.retry()});
    changes.rows = Stage(target, rows);
  }
  if (follows_earlier_run && !target.keys_are_unique) {
    changes.rows = WithoutOutdated(context, window, std::move(changes.rows));
  }
  if (!facts.RemovesAbsent()) return {.changes = std::move(changes)};

  ChangeSet keys = CompareKeys(context);
  if (facts.DecidesAbsent()) changes.absent = std::move(keys.absent);
  // An append's owner may have pruned old rows, so keys that the target lacks prove nothing.
  if (target.policy.OnlyInserts()) return {.changes = std::move(changes)};
  const std::string covered = window.Covered();
  if (!covered.empty() && keys.rows->size() > 0) keys = CompareKeys(context, covered);
  keys.rows = WithoutRejected(context, std::move(keys.rows));
  if (keys.rows->size() == 0 || WithKeysNotIn(target, *keys.rows, *changes.rows)->size() == 0) {
    return {.changes = std::move(changes)};
  }

  context.stats.DiscardRowsSince(before);
  ChangeSet compared = ReadByComparison(
      context, {.source_rows = {.condition = covered,
                                .watermark = window.watermark(),
                                .retry = covered.empty() ? Retry() : RetryBeside(context, covered)},
                .compared = target.WrittenColumns(),
                .finds_absent = facts.DecidesAbsent() && covered.empty()});
  if (!compared.absent) compared.absent = std::move(changes.absent);
  return {.changes = std::move(compared), .had_missed_rows = true};
}

}  // namespace tablesync::read
