// Changes the rows of a target with SQL. A load into a plain table has target/bulk_loader.h
// instead.
#pragma once

#include "target/change_set.h"
#include "target/fingerprint.h"
#include "target/foreign_keys.h"

namespace tablesync::target {

struct Written {
  Written& operator+=(const Written& more);

  int64 inserted = 0;
  int64 updated = 0;
  int64 deleted = 0;              // or marked, or closed
  uint64 fingerprint_change = 0;  // to XOR the target's fingerprint with
};

struct Sieve;

// A write changes nothing but the target, so after a rollback it can be made again.
struct Writer {
  // Inserts and updates the changed rows, and then backfills. It leaves the absent rows to Remove.
  // Rows that `refer_to_each_other` are written in one statement, so that foreign keys hold.
  [[nodiscard]] Written Write(const ChangeSet& changes, bool refer_to_each_other) const;
  // The first half of that, for `rows` in place of those of `known`.
  [[nodiscard]] Written WriteRows(const pg::RowStore& rows, const ChangeSet& known,
                                  bool refer_to_each_other) const;

  // Deletes the scope's rows in the same statement that inserts the new ones. That is for a reload
  // of a table that others refer to, which must not be empty when foreign keys are checked.
  [[nodiscard]] Written ReplaceAll(const ChangeSet& changes) const;

  [[nodiscard]] Written Fill(const Backfill& backfill) const;

  // Gives rows their values in the new columns of the key. It finds them by the former key.
  [[nodiscard]] Written FillKey(const pg::RowStore& rows, const Positions& former_key) const;

  // Deletes, marks or closes. Neither this nor DeleteAll may cascade through `no_cascade`.
  [[nodiscard]] Written Remove(const pg::RowStore& absent,
                               const std::vector<Reference>& no_cascade) const;
  [[nodiscard]] Written DeleteAll(const std::vector<Reference>& no_cascade) const;

  const Target& target;
  TimestampTz stamp = 0;                     // when versions open and close, and rows are marked
  const Fingerprint* fingerprint = nullptr;  // to follow, if the next run will want it
  // If Write and Fill are to leave out the rows that the target refuses.
  const Sieve* sieve = nullptr;
};

void Truncate(const std::vector<core::QualifiedName>& tables);

}  // namespace tablesync::target
