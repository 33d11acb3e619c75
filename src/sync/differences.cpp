#include "sync/differences.h"

#include "sync/comparison.h"

namespace tablesync::sync {
namespace {

// Absent rows wait until the whole group is written, so each store gets little memory.
constexpr int kAbsentMemoryKb = 256;

Absent Filtered(const Target& target, const pg::RowStore& rows, const pg::RowStore& other,
                const std::string& test) {
  auto kept = std::make_unique<pg::RowStore>(rows.types(), kAbsentMemoryKb);
  kept->AddAll(*pg::Select("SELECT * FROM _sync_rows s WHERE " + test +
                               " (SELECT FROM _sync_other o WHERE " + target.StoredKeysMatch() +
                               ")",
                           {{"_sync_rows", &rows}, {"_sync_other", &other}}));
  return kept;
}

// Of several target rows with one changed key, one is updated and the others go.
void AddSurplusCopies(const Target& target, const pg::RowStore& changed, pg::RowStore& absent) {
  core::Names key;
  for (std::size_t i = 0; i < target.match_width; ++i) key.push_back(pg::StoreColumn(i));
  absent.AddAll(*pg::Select("SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY " +
                                core::Join(key) + ") AS copy FROM _sync_rows) s WHERE copy > 1",
                            {{"_sync_rows", &changed}}));
}

}  // namespace

Positions WrittenColumns(const Target& target) {
  if (target.match_width == 0) return FirstPositions(target.columns.size());
  std::set<std::size_t> written(target.updated.begin(), target.updated.end());
  written.insert(target.tracked.begin(), target.tracked.end());
  for (std::size_t i = 0; i < target.match_width; ++i) written.insert(i);
  return {written.begin(), written.end()};
}

Differences FindDifferences(const Plan& plan, const Target& target, const Comparing& how,
                            source::ReadStats& stats) {
  ComparisonRequest request{target.Types(), how.compared, FirstPositions(target.match_width)};
  // Constants are the same by the scope's condition, though perhaps spelled otherwise.
  std::erase_if(request.compared, [&](std::size_t position) {
    return position >= plan.key.size() && position < target.first_value;
  });
  const bool by_content = how.finds_absent && target.FindsRowsByContent();
  if (by_content) request.identity = FirstPositions(target.columns.size());
  core::Names selected(target.columns.size(), "NULL");
  for (const Positions* needed : {&request.compared, &request.identity}) {
    for (const std::size_t position : *needed) selected[position] = target.Column(position);
  }
  pg::Types identity_types = request.types;
  identity_types.resize(request.identity.size());
  if (how.finds_absent && !target.enforces_key && !by_content) {
    request.identity.insert(request.identity.end(), {selected.size(), selected.size() + 1});
    selected.insert(selected.end(), {"t.tableoid", "t.ctid"});
    identity_types.insert(identity_types.end(), {{OIDOID}, {TIDOID}});
  }

  Differences found{std::make_unique<pg::RowStore>(request.types)};
  if (how.finds_absent)
    found.absent = std::make_unique<pg::RowStore>(identity_types, kAbsentMemoryKb);
  Incoming source_rows(plan, target, how.intake, stats);  // first, so that the source gets going
  const int64 unmatched =
      Compare(request,
              *pg::Select("SELECT " + core::Join(selected) + " FROM " + target.Sql() +
                          core::Where(core::AllOf({target.Live(), how.target_rows}))),
              source_rows, *found.staged, found.absent.get());
  found.may_update = unmatched > 0 || plan.spec.on_delete == core::OnDelete::kMark;
  // A row whose key is staged has changed, not gone.
  if (found.absent && unmatched > 0 && target.match_width > 0 && found.staged->size() > 0) {
    Absent gone = WithKeysNotIn(target, *found.absent, *found.staged);
    if (!target.enforces_key)
      AddSurplusCopies(target, *WithKeysIn(target, *found.absent, *found.staged), *gone);
    found.absent = std::move(gone);
  }
  return found;
}

Differences CompareKeys(const Plan& plan, const Target& target, source::ReadStats& stats,
                        const std::string& in_source, const std::string& in_target) {
  Comparing how;
  how.intake.condition = in_source;
  how.target_rows = in_target;
  how.compared = WrittenColumns(target);
  how.finds_absent = true;
  if (target.match_width > 0) {
    how.intake.only.emplace();
    how.compared = FirstPositions(target.match_width);
  }
  source::ReadStats of_keys;
  Differences found = FindDifferences(plan, target, how, of_keys);
  stats.bytes_read += of_keys.bytes_read;
  return found;
}

std::unique_ptr<pg::RowStore> WithoutOutdated(const Plan& plan, const Target& target,
                                              std::unique_ptr<pg::RowStore> staged) {
  const auto cursor = target.PositionOf(*plan.cursor);
  if (!cursor || *cursor < target.match_width || !plan.CursorIsArithmetic() ||
      target.columns[*cursor].type.Category() != plan.column(*plan.cursor).type.Category()) {
    return staged;
  }
  const std::string stored = target.Column(*cursor);
  // A date in the future is a mistake, and must not keep its correction out.
  const std::string is_real =
      plan.column(*plan.cursor).type.IsDateOrTimestamp()
          ? stored + " <= " + core::Literal(Watermark(plan, {}).LatestUsable())
          : stored + " IS NOT NULL";
  auto kept = std::make_unique<pg::RowStore>(staged->types());
  const std::string is_newer = "(" + stored + " <= " + Stored(*cursor) + ") IS NOT TRUE";
  target.ForEach(
      "SELECT * FROM _sync_rows s WHERE " +
          target.Lacks(core::AllOf({target.KeysMatch(), target.IsOpen(), is_real, is_newer})),
      *staged, [&](const pg::Row& row) { kept->Add(row); });
  return kept;
}

Absent WithKeysIn(const Target& target, const pg::RowStore& rows, const pg::RowStore& other) {
  return Filtered(target, rows, other, "EXISTS");
}

Absent WithKeysNotIn(const Target& target, const pg::RowStore& rows, const pg::RowStore& other) {
  return Filtered(target, rows, other, "NOT EXISTS");
}

}  // namespace tablesync::sync
