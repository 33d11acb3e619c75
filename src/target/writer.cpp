#include "target/writer.h"

#include "pg/session.h"
#include "target/statements.h"

namespace tablesync::target {
namespace {

// Runs `write`, which touches only rows with these keys, and adds its change of the fingerprint.
Written WriteByKeys(const Writer& writer, const pg::RowStore& keys,
                    const std::function<Written(const Statements&)>& write) {
  if (keys.size() == 0) return {};
  const Target& target = writer.target;
  // Until a new target is analyzed, the planner would rather scan it.
  const pg::Settings joins(target.IsLookupCheaper(keys) ? LookupSettings(target) : core::Options());
  const Statements statements(target, writer.stamp);
  if (writer.fingerprint == nullptr) return write(statements);
  Written written;
  const uint64 change = writer.fingerprint->Follow(keys, [&] { written = write(statements); });
  written.fingerprint_change = change;
  return written;
}

}  // namespace

Written& Written::operator+=(const Written& more) {
  inserted += more.inserted;
  updated += more.updated;
  deleted += more.deleted;
  fingerprint_change ^= more.fingerprint_change;
  return *this;
}

Written Writer::Write(const ChangeSet& changes, bool refer_to_each_other) const {
  Written written;
  if (changes.rows) {
    const pg::RowStore& rows = *changes.rows;
    written = WriteByKeys(*this, rows, [&](const Statements& statements) {
      if (changes.are_all_new || target.match_width == 0) return statements.InsertAll(rows);
      if (target.policy.KeepsVersions()) return statements.AddVersions(rows);
      // An append updates nothing but a mark that an earlier mode left.
      const bool updates = !target.policy.OnlyInserts() || !target.updated.empty();
      return statements.Upsert(rows, changes.may_update && updates, refer_to_each_other);
    });
  }
  if (changes.backfill) written += Fill(*changes.backfill);
  return written;
}

Written Writer::ReplaceAll(const ChangeSet& changes) const {
  return Statements(target, stamp).ReplaceAll(*changes.rows);
}

Written Writer::Fill(const Backfill& backfill) const {
  return WriteByKeys(*this, *backfill.rows, [&](const Statements& statements) {
    return Written{.updated = statements.Fill(*backfill.rows, backfill.columns)};
  });
}

Written Writer::FillKey(const pg::RowStore& rows, const Positions& former_key) const {
  return {.updated = Statements(target, stamp).FillKey(rows, former_key)};
}

Written Writer::Remove(const pg::RowStore& absent, const std::vector<Reference>& no_cascade) const {
  // Marking and closing delete nothing, and so cannot cascade.
  if (!target.ended_at && absent.size() > 0) {
    for (const Reference& reference : no_cascade) {
      RefuseCascade(reference, target,
                    "EXISTS (SELECT FROM _sync_rows s WHERE " + target.IsAbsentRow(absent) + ")",
                    &absent);
    }
  }
  return WriteByKeys(*this, absent, [&](const Statements& statements) {
    return Written{.deleted = statements.Remove(absent)};
  });
}

Written Writer::DeleteAll(const std::vector<Reference>& no_cascade) const {
  for (const Reference& reference : no_cascade) RefuseCascade(reference, target, target.InScope());
  return {.deleted =
              pg::Execute("DELETE FROM " + target.Sql() + core::Where(target.InScope())).processed};
}

void Truncate(const std::vector<core::QualifiedName>& tables) {
  core::Names names;
  for (const core::QualifiedName& table : tables) names.push_back(table.Sql());
  pg::Execute("TRUNCATE " + core::Join(names));
}

}  // namespace tablesync::target
