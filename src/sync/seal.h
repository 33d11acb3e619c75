// Tells whether anyone else has written a target since a job last did.
#pragma once

#include "sync/target.h"

namespace tablesync::sync {

// Every write gives a row a new place or a new transaction id, so a digest of these stands for
// the content without reading it.
uint64 RowVersionDigest(Oid table, const ItemPointerData& place, TransactionId writer);

class Seal : pg::NonCopyable {
 public:
  // Takes the snapshot that all readings use. What others commit later is in none of them, and
  // so shows as a difference to the next run.
  explicit Seal(const Target& target);
  ~Seal();

  // Why a write of ours could do more than we know of. Empty if it cannot.
  [[nodiscard]] std::string Obstacle() const;

  struct Reading {
    uint64 digest = 0;  // the exclusive or of the rows' versions
    int64 live_rows = 0;
  };
  // With `keys`, only of the rows that have one of them.
  [[nodiscard]] Reading Read(const pg::RowStore* keys = nullptr) const;
  // Values can change without a write to any row, as when a column is dropped and added again, or
  // an enum's label is renamed. This digest then changes.
  [[nodiscard]] uint64 OfLayout() const { return layout_; }

 private:
  [[nodiscard]] uint64 ReadLayout() const;

  const Target& target_;
  uint64 layout_;
  ResourceOwner owner_ = CurrentResourceOwner;
  Snapshot snapshot_;
};

}  // namespace tablesync::sync
