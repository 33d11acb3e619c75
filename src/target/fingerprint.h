// Tells whether anyone else has written a target since a job last did, without reading its values.
//
// Every write gives a row a new place or a new transaction id. So we digest (table, ctid, xmin) for
// each row, and take the exclusive or of those digests. That can be kept up to date from only the
// rows that a write touches. Say that the rows' digests are a, b and c:
//
//   1. A run scans the target and gets a ^ b ^ c, which is what the last run stored. So nobody else
//      has written.
//   2. It updates one row. Before that it reads b for the row's key, and afterwards b'.
//   3. It stores a ^ b ^ c ^ (b ^ b'), which is a ^ b' ^ c.
//
// All of these reads use one snapshot, to which only our own writes are added. What another session
// commits meanwhile is in none of them, and so shows as a difference to the next run. A VACUUM FULL
// does too, which costs one full comparison and does no harm.
#pragma once

#include "target/target.h"

namespace tablesync::target {

uint64 RowVersionDigest(Oid table, const ItemPointerData& place, TransactionId writer);

// Values can change without a write to any row, as when a column is dropped and added again, or an
// enum's label is renamed. This then changes.
uint64 LayoutDigest(const Target& target);

// The same for its partitions, as core::AddedParts takes them. A new one shows in its rows.
std::string PartitionsOf(const Target& target);

// Why a write of ours could change more rows than we know of. Empty if it cannot.
std::string FingerprintObstacle(const Target& target);

class Fingerprint : pg::NonCopyable {
 public:
  // Takes the snapshot.
  explicit Fingerprint(const Target& target);
  ~Fingerprint();

  struct Scanned {
    uint64 digest = 0;
    int64 live_rows = 0;
  };
  [[nodiscard]] Scanned Scan() const;

  // What Scan would give for a target without rows.
  [[nodiscard]] uint64 OfEmptyTarget() const { return layout_; }

  // Runs a write that touches only rows with these keys. Returns what to XOR the digest with.
  [[nodiscard]] uint64 Follow(const pg::RowStore& keys, const std::function<void()>& write) const;

 private:
  [[nodiscard]] Scanned Read(const pg::RowStore* keys) const;
  [[nodiscard]] Scanned ReadHeap() const;

  const Target& target_;
  uint64 layout_;
  ResourceOwner owner_ = CurrentResourceOwner;
  Snapshot snapshot_;
};

}  // namespace tablesync::target
