#include "read/by_comparison.h"

#include "read/digest_match.h"
#include "read/look_up.h"

namespace tablesync::read {
namespace {

using target::FirstPositions;

// Absent rows wait until the whole group is written, so each store gets little memory.
constexpr int kAbsentMemoryKb = 256;

Rows Filtered(const Target& target, const pg::RowStore& rows, const pg::RowStore& other,
              const std::string& test) {
  auto kept = std::make_unique<pg::RowStore>(rows.types(), kAbsentMemoryKb);
  kept->AddAll(*pg::Select("SELECT * FROM _sync_rows s WHERE " + test +
                               " (SELECT FROM _sync_other o WHERE " + target.StagedKeysMatch() +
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

ChangeSet CompareOnce(const Context& context, const Comparison& comparison) {
  const Target& target = context.target;
  MatchRequest request{.types = target.Types(),
                       .compared = comparison.compared,
                       .identity = FirstPositions(target.match_width)};
  // Constants are the same by the scope's condition, though perhaps spelled otherwise.
  std::erase_if(request.compared, [&](std::size_t position) {
    return position >= target.key_width && position < target.first_value;
  });
  const bool by_content = comparison.finds_absent && target.FindsRowsByContent();
  if (by_content) request.identity = FirstPositions(target.columns.size());
  core::Names selected(target.columns.size(), "NULL");
  for (const Positions* needed : {&request.compared, &request.identity}) {
    for (const std::size_t position : *needed) selected[position] = target.Column(position);
  }
  pg::Types identity_types = request.types;
  identity_types.resize(request.identity.size());
  if (comparison.finds_absent && !target.enforces_key && !by_content) {
    request.identity.insert(request.identity.end(), {selected.size(), selected.size() + 1});
    selected.insert(selected.end(), {"t.tableoid", "t.ctid"});
    identity_types.insert(identity_types.end(), {{OIDOID}, {TIDOID}});
  }

  ChangeSet found{.rows = std::make_unique<pg::RowStore>(request.types)};
  if (comparison.finds_absent)
    found.absent = std::make_unique<pg::RowStore>(identity_types, kAbsentMemoryKb);
  // Before the scan of the target, so that the source works meanwhile. Our speed depends on it.
  SourceRows source_rows(context, comparison.source_rows);
  const int64 unmatched =
      MatchByDigest(request,
                    *pg::Select("SELECT " + core::Join(selected) + " FROM " + target.Sql() +
                                core::Where(core::AllOf({target.Live(), comparison.target_rows}))),
                    source_rows, *found.rows, found.absent.get());
  // A marked row is not compared, and is updated when it returns.
  found.may_update = unmatched > 0 || target.policy.on_absent == core::OnAbsent::kMark;
  // A row whose key is staged has changed, not gone.
  if (found.absent && unmatched > 0 && target.match_width > 0 && found.rows->size() > 0) {
    Rows gone = WithKeysNotIn(target, *found.absent, *found.rows);
    if (!target.enforces_key)
      AddSurplusCopies(target, *WithKeysIn(target, *found.absent, *found.rows), *gone);
    found.absent = std::move(gone);
  }
  found.absent = WithoutRejected(context, std::move(found.absent));
  return found;
}

// The rows that a second scan misses too. Both scans list rows of the one target, so they can be
// matched by their text.
Rows AbsentAgain(const Context& context, const Comparison& comparison, const pg::RowStore& absent) {
  source::ReadStats uncounted;
  Comparison again = comparison;
  again.source_rows.watermark = nullptr;
  const Rows second = CompareOnce(context.CountingIn(uncounted), again).absent;
  const std::string copies =
      "SELECT *, " +
      target::NumberedCopies(target::StagedColumns(FirstPositions(absent.types().size())));
  auto both = std::make_unique<pg::RowStore>(absent.types(), kAbsentMemoryKb);
  both->AddAll(*pg::Select("SELECT one.* FROM (" + copies + " FROM _sync_rows s) one JOIN (" +
                               copies +
                               " FROM _sync_other s) other USING (_sync_content, _sync_copy)",
                           {{"_sync_rows", &absent}, {"_sync_other", second.get()}}));
  return both;
}

}  // namespace

ChangeSet ReadByComparison(const Context& context, const Comparison& comparison) {
  ChangeSet found = CompareOnce(context, comparison);
  if (!context.plan.source.rows_may_move || !found.absent || found.absent->size() == 0)
    return found;
  const Rows present = LookUpKeys(context, *found.absent, comparison.source_rows.condition);
  found.absent = present ? WithKeysNotIn(context.target, *found.absent, *present)
                         : AbsentAgain(context, comparison, *found.absent);
  return found;
}

ChangeSet CompareKeys(const Context& context, const std::string& in_source,
                      const std::string& in_target) {
  Comparison comparison{.source_rows = {.condition = in_source},
                        .target_rows = in_target,
                        .compared = context.target.WrittenColumns(),
                        .finds_absent = true};
  if (context.target.match_width > 0) {
    comparison.source_rows.only.emplace();
    comparison.compared = FirstPositions(context.target.match_width);
  }
  source::ReadStats of_keys;
  ChangeSet found = ReadByComparison(context.CountingIn(of_keys), comparison);
  context.stats.bytes_read += of_keys.bytes_read;
  return found;
}

Rows WithKeysIn(const Target& target, const pg::RowStore& rows, const pg::RowStore& other) {
  return Filtered(target, rows, other, "EXISTS");
}

Rows WithKeysNotIn(const Target& target, const pg::RowStore& rows, const pg::RowStore& other) {
  return Filtered(target, rows, other, "NOT EXISTS");
}

}  // namespace tablesync::read
