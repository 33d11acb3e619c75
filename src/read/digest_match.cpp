#include "read/digest_match.h"

#include "read/digest_file.h"

namespace tablesync::read {

int comparison_memory_kb = 64 * 1024;

namespace {

using core::Digest;
using core::DigestSet;

constexpr std::size_t kBytesPerDigest = 22;

template <typename Visit>
void ForEach(std::span<const RowDigest> entries, const DigestSet& set, Visit visit) {
  constexpr std::size_t kAhead = 16;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (i + kAhead < entries.size()) set.Prefetch(entries[i + kAhead].digest);
    visit(entries[i]);
  }
}

template <typename Visit>
void ForEach(DigestFile& entries, const DigestSet& set, Visit visit) {
  entries.Rewind();
  for (auto batch = entries.NextBatch(); !batch.empty(); batch = entries.NextBatch()) {
    ForEach(batch, set, visit);
  }
}

std::size_t MemoryBytes() { return static_cast<std::size_t>(comparison_memory_kb) * 1024; }

class Digester {
 public:
  explicit Digester(const MatchRequest& request)
      : compared_(request.compared),
        images_(request.types),
        seeds_{pg_prng_uint64(&pg_global_prng_state), pg_prng_uint64(&pg_global_prng_state)} {}

  Digest operator()(const pg::Row& row) {
    const pg::UseMemory use(memory_.get());
    const std::string_view image = images_.Of(row, compared_);
    memory_.Reset();
    return {pg::HashBytes(image, seeds_[0]), static_cast<uint32>(pg::HashBytes(image, seeds_[1]))};
  }

 private:
  std::vector<std::size_t> compared_;
  pg::Images images_;
  std::array<uint64, 2> seeds_;
  pg::Arena memory_;
};

using Flags = std::vector<bool>;

template <typename Entries>
DigestSet SetOf(Entries& entries) {
  DigestSet set(entries.size());
  ForEach(entries, set, [&](const RowDigest& entry) { set.Add(entry.digest); });
  return set;
}

template <typename Entries, typename Visit>
void ForEachLeftover(Entries& entries, DigestSet& set, Visit visit) {
  if (set.empty()) return;
  ForEach(entries, set, [&](const RowDigest& entry) {
    if (set.Take(entry.digest)) visit(entry);
  });
}

void FlagLeftovers(DigestFile& entries, DigestSet& set, Flags& unmatched) {
  ForEachLeftover(entries, set, [&](const RowDigest& entry) { unmatched[entry.row] = true; });
}

void CopyFlagged(const pg::RowStore& rows, const Flags& flags, pg::RowStore& out) {
  const pg::Stream scan = rows.Scan();
  for (const bool is_flagged : flags) {
    const pg::Row* row = scan->Next();
    if (is_flagged) out.Add(*row);
  }
}

void MatchInMemory(DigestFile& target, pg::RowStream& source, Digester& digest,
                   pg::RowStore& only_in_source, Flags& unmatched) {
  DigestSet set = SetOf(target);
  while (const pg::Row* row = source.Next()) {
    if (!set.Take(digest(*row))) only_in_source.Add(*row);
  }
  FlagLeftovers(target, set, unmatched);
}

// Two stretches of the target's digests, which move along as the source's rows match them. Both
// sides are mostly stored in the same order, so few rows are left over for the disk.
class NearbyDigests {
 public:
  using NextBatch = std::function<std::span<const RowDigest>()>;

  NearbyDigests(NextBatch next_batch, std::size_t length,
                std::function<void(const RowDigest&)> leave_over)
      : next_batch_(std::move(next_batch)), length_(length), leave_over_(std::move(leave_over)) {
    MoveOn();
    MoveOn();
  }

  bool Take(Digest digest) {
    bool is_taken = stretches_[likelier_].set.Take(digest);
    if (!is_taken && stretches_[1 - likelier_].set.Take(digest)) {
      is_taken = true;
      likelier_ = 1 - likelier_;
    }
    // We move on once half of the later stretch has been matched. If all rows of a stretch have
    // changed, none will match, so we also move on once the source has sent as many as we loaded.
    const Stretch& later = stretches_[1];
    if (!later.entries.empty() &&
        (++offered_ > loaded_ || later.set.size() < later.entries.size() / 2)) {
      MoveOn();
    }
    return is_taken;
  }

  void LeaveRestOver() {
    while (!stretches_[0].entries.empty()) MoveOn();
  }

 private:
  struct Stretch {
    RowDigests entries;
    DigestSet set{0};
  };

  void MoveOn() {
    Stretch& passed = stretches_[0];
    ForEachLeftover(passed.entries, passed.set, leave_over_);
    passed = std::exchange(stretches_[1], {});
    likelier_ = 0;

    Stretch& next = stretches_[1];
    for (auto batch = next_batch_(); !batch.empty(); batch = next_batch_()) {
      next.entries.reserve(length_ + batch.size());
      next.entries.insert(next.entries.end(), batch.begin(), batch.end());
      if (next.entries.size() >= length_) break;
    }
    next.set = SetOf(next.entries);
    loaded_ += next.entries.size();
  }

  NextBatch next_batch_;
  std::size_t length_;
  std::function<void(const RowDigest&)> leave_over_;
  std::array<Stretch, 2> stretches_;
  std::size_t likelier_ = 0;
  std::size_t loaded_ = 0;
  std::size_t offered_ = 0;
};

void MatchInParts(std::size_t part_count, DigestFile& target, pg::RowStream& source,
                  Digester& digest, pg::RowStore& only_in_source, Flags& unmatched) {
  std::vector<DigestFile> target_parts(part_count);
  std::vector<DigestFile> source_parts(part_count);
  target.Rewind();
  NearbyDigests nearby(
      [&] { return target.NextBatch(); }, MemoryBytes() / 2 / (kBytesPerDigest + sizeof(RowDigest)),
      [&](const RowDigest& entry) { target_parts[entry.digest.low % part_count].Add(entry); });
  pg::RowStore source_rows(only_in_source.types());
  while (const pg::Row* row = source.Next()) {
    const RowDigest entry{digest(*row), source_rows.size()};
    if (nearby.Take(entry.digest)) continue;
    source_parts[entry.digest.low % part_count].Add(entry);
    source_rows.Add(*row);
  }
  nearby.LeaveRestOver();

  Flags is_new(source_rows.size());
  for (std::size_t part = 0; part < part_count; ++part) {
    DigestSet set = SetOf(target_parts[part]);
    ForEach(source_parts[part], set,
            [&](const RowDigest& entry) { is_new[entry.row] = !set.Take(entry.digest); });
    FlagLeftovers(target_parts[part], set, unmatched);
  }
  CopyFlagged(source_rows, is_new, only_in_source);
}

// Digests the target's rows as they are asked for, and keeps what identifies each.
class TargetDigests {
 public:
  TargetDigests(pg::RowStream& rows, Digester& digest, const std::vector<std::size_t>& identity,
                pg::RowStore* identities)
      : rows_(rows),
        digest_(digest),
        identity_(identity),
        identities_(identities),
        row_(identity.size()) {}

  std::span<const RowDigest> NextBatch() {
    constexpr std::size_t kBatch = 256;
    batch_.clear();
    while (!has_ended_ && batch_.size() < kBatch) {
      const pg::Row* row = rows_.Next();
      has_ended_ = row == nullptr;
      if (!has_ended_) Add(*row);
    }
    return batch_;
  }

  [[nodiscard]] int64 count() const { return count_; }

 private:
  void Add(const pg::Row& row) {
    batch_.push_back({digest_(row), count_++});
    if (identities_ == nullptr) return;
    for (std::size_t i = 0; i < identity_.size(); ++i) {
      row_->values[i] = row.values[identity_[i]];
      row_->nulls[i] = row.nulls[identity_[i]];
    }
    identities_->Add(*row_.get());
  }

  pg::RowStream& rows_;
  Digester& digest_;
  const std::vector<std::size_t>& identity_;
  pg::RowStore* identities_;
  pg::RowBuffer row_;
  RowDigests batch_;
  int64 count_ = 0;
  bool has_ended_ = false;
};

// Reads both sides in turns, for as long as most rows match nearby. The source then works all the
// time, and the digests stay in the processor's cache. Returns whether the source has more rows.
bool MatchInStep(TargetDigests& target, pg::RowStream& source, Digester& digest,
                 DigestFile& target_left, pg::RowStore& source_left) {
  constexpr int64 kStretch = 4096;
  NearbyDigests nearby([&] { return target.NextBatch(); }, kStretch,
                       [&](const RowDigest& entry) { target_left.Add(entry); });
  bool has_more = true;
  for (int64 missed = 0; has_more && missed < kStretch / 2;) {
    missed = 0;
    for (int64 i = 0; has_more && i < kStretch; ++i) {
      const pg::Row* row = source.Next();
      has_more = row != nullptr;
      if (!has_more || nearby.Take(digest(*row))) continue;
      source_left.Add(*row);
      ++missed;
    }
  }
  nearby.LeaveRestOver();
  return has_more;
}

// The rows of a store, and then those of `rest`, if that is not null.
class StoredThenRest : public pg::RowStream {
 public:
  StoredThenRest(const pg::RowStore& stored, pg::RowStream* rest)
      : stored_(stored.Scan()), rest_(rest) {}

  const pg::Row* Next() override {
    if (const pg::Row* row = stored_ ? stored_->Next() : nullptr) return row;
    stored_.reset();
    return rest_ == nullptr ? nullptr : rest_->Next();
  }

 private:
  pg::Stream stored_;
  pg::RowStream* rest_;
};

}  // namespace

int64 MatchByDigest(const MatchRequest& request, pg::RowStream& target, pg::RowStream& source,
                    pg::RowStore& only_in_source, pg::RowStore* only_in_target) {
  const pg::ScratchMemory memory;
  Digester digest(request);
  std::optional<pg::RowStore> identities;
  if (only_in_target != nullptr) identities.emplace(only_in_target->types());
  TargetDigests digests(target, digest, request.identity, identities ? &*identities : nullptr);
  DigestFile entries;
  pg::RowStore missed(only_in_source.types());
  const bool has_more = MatchInStep(digests, source, digest, entries, missed);
  StoredThenRest rest(missed, has_more ? &source : nullptr);

  Flags unmatched(digests.count());
  const std::size_t part_count = 1 + entries.size() * kBytesPerDigest / MemoryBytes();
  if (part_count == 1) {
    MatchInMemory(entries, rest, digest, only_in_source, unmatched);
  } else {
    MatchInParts(part_count, entries, rest, digest, only_in_source, unmatched);
  }
  const int64 unmatched_count = std::count(unmatched.begin(), unmatched.end(), true);
  if (identities && unmatched_count > 0) CopyFlagged(*identities, unmatched, *only_in_target);
  return unmatched_count;
}

}  // namespace tablesync::read
