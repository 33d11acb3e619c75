#include "target/writer.h"

#include "pg/lock_watch.h"
#include "target/row_security.h"
#include "target/sieve.h"
#include "target/statements.h"
#include "target/write_watch.h"

namespace tablesync::target {
namespace {

// Runs `write`, which touches only rows with these keys, and adds its change of the fingerprint.
Written WriteByKeys(const Writer& writer, const pg::RowStore& keys,
                    const std::function<Written(const Statements&)>& write) {
  if (keys.size() == 0) return {};
  const Target& target = writer.target;
  const OwnWrites own(target.table.oid);
  const Statements statements(target, writer.stamp);
  if (writer.fingerprint == nullptr) return write(statements);
  Written written;
  const uint64 change = writer.fingerprint->Follow(keys, [&] { written = write(statements); });
  written.fingerprint_change = change;
  return written;
}

// The same for rows of the source, any of which the target may refuse.
Written Store(const Writer& writer, const pg::RowStore& rows, bool are_independent,
              const std::function<Written(const Statements&, const pg::RowStore&)>& write) {
  return WriteByKeys(writer, rows, [&](const Statements& statements) {
    const auto write_part = [&](const pg::RowStore& part) { return write(statements, part); };
    if (writer.sieve == nullptr) return BlamingRows([&] { return write_part(rows); });
    return WriteGoodRows(writer.target, rows, are_independent, *writer.sieve, write_part);
  });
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
  if (changes.rows) written = WriteRows(*changes.rows, changes, refer_to_each_other);
  if (changes.backfill) written += Fill(*changes.backfill);
  return written;
}

Written Writer::WriteRows(const pg::RowStore& rows, const ChangeSet& known,
                          bool refer_to_each_other) const {
  const bool only_inserts = known.are_all_new || target.match_width == 0;
  return Store(*this, rows, only_inserts && !refer_to_each_other,
               [&](const Statements& statements, const pg::RowStore& part) {
                 if (only_inserts) return statements.InsertAll(part);
                 if (target.policy.KeepsVersions()) return statements.AddVersions(part);
                 // An append updates nothing but a mark that an earlier mode left.
                 const bool updates = !target.policy.OnlyInserts() || !target.updated.empty();
                 return statements.Upsert(part, known.may_update && updates, refer_to_each_other);
               });
}

Written Writer::ReplaceAll(const ChangeSet& changes) const {
  return BlamingRows([&] { return Statements(target, stamp).ReplaceAll(*changes.rows); });
}

Written Writer::Fill(const Backfill& backfill) const {
  return Store(*this, *backfill.rows, /*are_independent=*/false,
               [&](const Statements& statements, const pg::RowStore& rows) {
                 return Written{.updated = statements.Fill(rows, backfill.columns)};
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
  const OwnWrites own(target.table.oid);
  return {.deleted = pg::Execute(DeleteFrom(target) + core::Where(target.InScope())).processed};
}

void Truncate(const std::vector<core::QualifiedName>& tables) {
  core::Names names;
  for (const core::QualifiedName& table : tables) {
    // TRUNCATE refuses a role without the privilege before it locks.
    const pg::Table described = pg::DescribeTable(pg::RequireRelation(table), NoLock);
    if (pg::MayAccess(described, ACL_TRUNCATE, {})) pg::LockExclusively(described.oid);
    names.push_back(table.Sql());
  }
  pg::Execute("TRUNCATE " + core::Join(names));
}

}  // namespace tablesync::target
