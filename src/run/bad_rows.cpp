#include "run/bad_rows.h"

#include "catalog/rejects.h"
#include "pg/session.h"
#include "read/by_comparison.h"
#include "read/rejects.h"

namespace tablesync::run {
namespace {

using core::Error;
using target::Written;

core::Rejects Both(core::Rejects first, const core::Rejects& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// One statement must replace all rows, so the bad ones are found by a write that is rolled back.
Written ReplaceAll(const OpenJob& job, const target::ChangeSet& set, const target::Writer& writer,
                   const pg::RowStore* old_rows, core::Rejects& refused) {
  const target::Target& target = writer.target;
  if (old_rows == nullptr) return writer.ReplaceAll(set);
  const auto replace = [&] {
    const target::Rows keys = read::RejectedKeys(target, Both(job.result.read.rejects, refused));
    if (keys->size() == 0) return writer.ReplaceAll(set);
    const target::ChangeSet mended{.rows = read::WithKeysNotIn(target, *set.rows, *keys)};
    mended.rows->AddAll(*read::WithKeysIn(target, *old_rows, *keys)->Scan());
    return writer.ReplaceAll(mended);
  };
  Written written;
  const auto blames_row = [](const Error& error) { return error.blames_row; };
  if (!pg::TrySubtransaction([&] { written = replace(); }, blames_row)) return written;
  pg::Rehearse([&] {
    const target::ChangeSet upserted{.rows = read::WithKeysIn(target, *set.rows, *set.rows)};
    static_cast<void>(writer.Write(upserted, /*refer_to_each_other=*/true));
  });
  // The rehearsal kept the old rows, so a unique value may have met one that is about to go.
  std::erase_if(refused, [](const core::Reject& reject) {
    return reject.sqlstate == core::sqlstate::kUniqueViolation;
  });
  return replace();
}

// An older copy that the target now refuses too cannot stay.
Written RestoreOlderCopies(target::Writer writer, const pg::RowStore& old_rows,
                           const core::Rejects& rejects) {
  const target::Sieve dropping{.set_aside = [](const pg::Row& /*row*/, const Error& /*error*/) {},
                               .unwritten = writer.sieve->unwritten};
  writer.sieve = &dropping;
  return writer.Write({.rows = read::WithKeysIn(writer.target, old_rows,
                                                *read::RejectedKeys(writer.target, rejects)),
                       .may_update = false},
                      /*refer_to_each_other=*/false);
}

// A row may have been met twice: by a query that repeats it, or by the backfill as well.
core::Rejects Distinct(const core::Rejects& of_rows, const core::Rejects& of_backfill) {
  core::Rejects distinct;
  std::set<std::string> keys;
  std::set<core::Names> whole_keys;  // `keys` may be abridged, and so equal for two rows
  for (const core::Reject& reject : of_rows) {
    keys.insert(reject.key);
    if (reject.target_key.empty() || whole_keys.insert(reject.target_key).second)
      distinct.push_back(reject);
  }
  std::copy_if(of_backfill.begin(), of_backfill.end(), std::back_inserter(distinct),
               [&](const core::Reject& reject) { return !keys.contains(reject.key); });
  return distinct;
}

}  // namespace

target::Rows CopyOldRows(const OpenJob& job) {
  if (!job.plan.spec.sets_aside || job.plan.key.empty() ||
      !OidIsValid(pg::FindRelation(job.plan.target)))
    return nullptr;
  target::Rows rows;
  job.Phase("clearing", [&] {
    const target::Target target(job.plan);
    rows = std::make_unique<pg::RowStore>(target.Types());
    rows->AddAll(*pg::Select(
        "SELECT " + core::Join(target.Columns(target::FirstPositions(target.columns.size()))) +
        " FROM " + target.Sql() + core::Where(target.Live())));
  });
  return rows;
}

target::Sieve SieveFor(const OpenJob& job, const target::Target& target, core::Rejects& rejects) {
  return {.set_aside = [&](const pg::Row& row, const Error& error) {
    rejects.push_back(read::RejectOf(job.ContextFor(target), row, error));
    core::LimitRejects(rejects.size(), rejects.front().error);
  }};
}

Written WriteSettingAside(const OpenJob& job, JobChanges& changes, target::Writer writer,
                          const WriteAs& how) {
  core::Rejects refused;
  target::Sieve sieve = SieveFor(job, writer.target, refused);
  sieve.takes_unique_violations = !how.may_make_room;
  sieve.unwritten = how.unwritten;
  writer.sieve = &sieve;
  const target::ChangeSet& set = changes.reading.changes;
  Written written = how.replaces_rows ? ReplaceAll(job, set, writer, how.old_rows, refused)
                                      : writer.Write(set, how.is_one_statement);
  core::Rejects all = Both(job.result.read.rejects, refused);
  if (how.old_rows != nullptr && !how.replaces_rows && !all.empty())
    written += RestoreOlderCopies(writer, *how.old_rows, all);
  job.result.read.rejects = std::move(all);
  changes.has_unfilled_rows |= set.backfill && !refused.empty();
  return written;
}

int64 ListRejects(const OpenJob& job, const JobChanges& changes) {
  const core::Rejects rejects = Distinct(job.result.read.rejects, changes.backfill_rejects);
  if (rejects.empty() && changes.earlier_rejects.empty()) return 0;
  for (const core::Reject& reject : rejects) {
    // A reload compares nothing, so it would load the good rows with that cursor again too.
    const bool finds_others = job.plan.cursor && job.plan.policy().reloads &&
                              reject.found_by != core::FoundBy::kKey && !job.plan.CursorIsUnique();
    if (!job.plan.cursor || (reject.found_by != core::FoundBy::kNothing && !finds_others)) continue;
    throw Error(
        reject.sqlstate,
        "a bad row cannot be set aside, since neither its key nor its cursor would find it again" +
            std::string(finds_others ? " alone" : ""),
        "Mend the row, or give the job no cursor.", reject.error);
  }
  catalog::SaveRejects(job.name(), job.InstanceKey(), rejects, GetCurrentTimestamp());
  if (rejects.empty()) return 0;
  core::LimitRejects(catalog::CountRejects(job.name()), rejects.front().error);
  const bool is_news =
      job.options.kept_connections == nullptr || rejects.size() > changes.earlier_rejects.size();
  if (is_news && !changes.chosen.chunk_rows) {
    pg::Warn(
        job.definition().Label() + ": " + std::to_string(rejects.size()) + " bad row(s) set aside",
        "sync_rejects lists them, and each run tries them again.",
        "The first one: " + rejects.front().error);
  }
  return static_cast<int64>(rejects.size());
}

}  // namespace tablesync::run
