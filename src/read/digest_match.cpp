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
    image_.clear();
    for (const std::size_t column : compared_) images_.Append(row, column, image_);
    memory_.Reset();
    const auto* bytes = reinterpret_cast<const unsigned char*>(image_.data());
    const auto length = static_cast<int>(image_.size());
    return {hash_bytes_extended(bytes, length, seeds_[0]),
            static_cast<uint32>(hash_bytes_extended(bytes, length, seeds_[1]))};
  }

 private:
  std::vector<std::size_t> compared_;
  pg::Images images_;
  std::array<uint64, 2> seeds_;
  std::string image_;
  pg::Arena memory_;
};

using Flags = std::vector<bool>;

template <typename Entries>
DigestSet Load(Entries& entries) {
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
  DigestSet set = Load(target);
  while (const pg::Row* row = source.Next()) {
    if (!set.Take(digest(*row))) only_in_source.Add(*row);
  }
  FlagLeftovers(target, set, unmatched);
}

// Two stretches of the target's digests, which move along as the source's rows match them. Both
// sides are mostly stored in the same order, so few rows are left over for the disk.
class NearbyDigests {
 public:
  NearbyDigests(DigestFile& target, std::function<void(const RowDigest&)> leave_over)
      : target_(target), leave_over_(std::move(leave_over)) {
    target_.Rewind();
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
    const std::size_t length = MemoryBytes() / 2 / (kBytesPerDigest + sizeof(RowDigest));
    for (auto batch = target_.NextBatch(); !batch.empty(); batch = target_.NextBatch()) {
      next.entries.reserve(length + batch.size());
      next.entries.insert(next.entries.end(), batch.begin(), batch.end());
      if (next.entries.size() >= length) break;
    }
    next.set = Load(next.entries);
    loaded_ += next.entries.size();
  }

  DigestFile& target_;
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
  NearbyDigests nearby(target, [&](const RowDigest& entry) {
    target_parts[entry.digest.low % part_count].Add(entry);
  });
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
    DigestSet set = Load(target_parts[part]);
    ForEach(source_parts[part], set,
            [&](const RowDigest& entry) { is_new[entry.row] = !set.Take(entry.digest); });
    FlagLeftovers(target_parts[part], set, unmatched);
  }
  CopyFlagged(source_rows, is_new, only_in_source);
}

}  // namespace

int64 MatchByDigest(const MatchRequest& request, pg::RowStream& target, pg::RowStream& source,
                    pg::RowStore& only_in_source, pg::RowStore* only_in_target) {
  const pg::ScratchMemory memory;
  Digester digest(request);
  DigestFile entries;
  std::optional<pg::RowStore> identities;
  if (only_in_target != nullptr) identities.emplace(only_in_target->types());
  pg::RowBuffer identity(request.identity.size());
  while (const pg::Row* row = target.Next()) {
    entries.Add({digest(*row), static_cast<int64>(entries.size())});
    if (!identities) continue;
    for (std::size_t i = 0; i < request.identity.size(); ++i) {
      identity->values[i] = row->values[request.identity[i]];
      identity->nulls[i] = row->nulls[request.identity[i]];
    }
    identities->Add(*identity.get());
  }

  Flags unmatched(entries.size());
  const std::size_t part_count = 1 + entries.size() * kBytesPerDigest / MemoryBytes();
  if (part_count == 1) {
    MatchInMemory(entries, source, digest, only_in_source, unmatched);
  } else {
    MatchInParts(part_count, entries, source, digest, only_in_source, unmatched);
  }
  const int64 unmatched_count = std::count(unmatched.begin(), unmatched.end(), true);
  if (identities && unmatched_count > 0) CopyFlagged(*identities, unmatched, *only_in_target);
  return unmatched_count;
}

}  // namespace tablesync::read
