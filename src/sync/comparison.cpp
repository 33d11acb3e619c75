#include "sync/comparison.h"

#include "core/digest_set.h"

namespace tablesync::sync {

int comparison_memory_kb = 64 * 1024;

namespace {

using core::Digest;
using core::DigestSet;

constexpr std::size_t kBytesPerDigest = 22;

struct Entry {
  Digest digest;
  int64 row;
};

class EntryFile : pg::Pinned {
 public:
  ~EntryFile() {
    if (file_ != nullptr) pg::Release([this] { BufFileClose(file_); });
  }

  void Add(const Entry& entry) {
    if (buffer_.size() == kBuffered) Flush();
    buffer_.push_back(entry);
    ++size_;
  }

  // Calls `visit` with batches, so that it can ask for their memory ahead of use.
  template <typename Visit>
  void ForEachBatch(Visit visit) {
    if (file_ != nullptr) {
      pg::Call(BufFileSeek, file_, 0, 0, SEEK_SET);
      std::vector<Entry> batch(kBuffered);
      for (std::size_t left = size_ - buffer_.size(); left > 0; left -= kBuffered) {
        pg::CheckForInterrupts();
        if (pg::Call(BufFileRead, file_, batch.data(), kBytes) != kBytes) {
          throw core::Error(core::sqlstate::kInternal, "a temporary file ended early");
        }
        visit(batch);
      }
    }
    visit(buffer_);
  }

  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  static constexpr std::size_t kBuffered = 256;
  static constexpr std::size_t kBytes = kBuffered * sizeof(Entry);

  void Flush() {
    const pg::UseMemory use(memory_);
    if (file_ == nullptr) file_ = pg::Call(BufFileCreateTemp, false);
    pg::Call(BufFileWrite, file_, buffer_.data(), kBytes);
    buffer_.clear();
  }

  MemoryContext memory_ = CurrentMemoryContext;
  BufFile* file_ = nullptr;
  std::vector<Entry> buffer_;
  std::size_t size_ = 0;
};

template <typename Visit>
void ForEach(EntryFile& entries, const DigestSet& set, Visit visit) {
  entries.ForEachBatch([&](const std::vector<Entry>& batch) {
    for (const Entry& entry : batch) set.Prefetch(entry.digest);
    for (const Entry& entry : batch) visit(entry);
  });
}

class Digester {
 public:
  explicit Digester(const ComparisonRequest& request)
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

DigestSet Load(EntryFile& entries) {
  DigestSet set(entries.size());
  ForEach(entries, set, [&](const Entry& entry) { set.Add(entry.digest); });
  return set;
}

void FlagLeftovers(EntryFile& entries, DigestSet& set, Flags& unmatched) {
  if (set.empty()) return;
  ForEach(entries, set, [&](const Entry& entry) { unmatched[entry.row] = set.Take(entry.digest); });
}

void CopyFlagged(const pg::RowStore& rows, const Flags& flags, pg::RowStore& out) {
  const pg::Stream scan = rows.Scan();
  for (const bool is_flagged : flags) {
    const pg::Row* row = scan->Next();
    if (is_flagged) out.Add(*row);
  }
}

void MatchInMemory(EntryFile& target, pg::RowStream& source, Digester& digest,
                   pg::RowStore& only_in_source, Flags& unmatched) {
  DigestSet set = Load(target);
  while (const pg::Row* row = source.Next()) {
    if (!set.Take(digest(*row))) only_in_source.Add(*row);
  }
  FlagLeftovers(target, set, unmatched);
}

void MatchInParts(std::size_t part_count, EntryFile& target, pg::RowStream& source,
                  Digester& digest, pg::RowStore& only_in_source, Flags& unmatched) {
  std::vector<EntryFile> target_parts(part_count);
  std::vector<EntryFile> source_parts(part_count);
  target.ForEachBatch([&](const std::vector<Entry>& batch) {
    for (const Entry& entry : batch) target_parts[entry.digest.low % part_count].Add(entry);
  });
  pg::RowStore source_rows(only_in_source.types());
  while (const pg::Row* row = source.Next()) {
    const Entry entry{digest(*row), source_rows.size()};
    source_parts[entry.digest.low % part_count].Add(entry);
    source_rows.Add(*row);
  }
  Flags is_new(source_rows.size());
  for (std::size_t part = 0; part < part_count; ++part) {
    DigestSet set = Load(target_parts[part]);
    ForEach(source_parts[part], set,
            [&](const Entry& entry) { is_new[entry.row] = !set.Take(entry.digest); });
    FlagLeftovers(target_parts[part], set, unmatched);
  }
  CopyFlagged(source_rows, is_new, only_in_source);
}

}  // namespace

int64 Compare(const ComparisonRequest& request, pg::RowStream& target, pg::RowStream& source,
              pg::RowStore& only_in_source, pg::RowStore* only_in_target) {
  const pg::ScratchMemory memory;
  Digester digest(request);
  EntryFile entries;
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
  const std::size_t part_count = 1 + entries.size() * kBytesPerDigest /
                                         (static_cast<std::size_t>(comparison_memory_kb) * 1024);
  if (part_count == 1) {
    MatchInMemory(entries, source, digest, only_in_source, unmatched);
  } else {
    MatchInParts(part_count, entries, source, digest, only_in_source, unmatched);
  }
  const int64 unmatched_count = std::count(unmatched.begin(), unmatched.end(), true);
  if (identities && unmatched_count > 0) CopyFlagged(*identities, unmatched, *only_in_target);
  return unmatched_count;
}

}  // namespace tablesync::sync
