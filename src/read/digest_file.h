// The digests of numbered rows, in a temporary file once there are more than a few.
#pragma once

#include "core/digest_set.h"
#include "pg/memory.h"

namespace tablesync::read {

struct RowDigest {
  core::Digest digest;
  int64 row;
};
using RowDigests = std::vector<RowDigest>;

class DigestFile : pg::NonCopyable {
 public:
  ~DigestFile();

  void Add(const RowDigest& entry) {
    if (unwritten_.size() == kBatch) Flush();
    unwritten_.push_back(entry);
    ++size_;
  }
  [[nodiscard]] std::size_t size() const { return size_; }

  // Reading follows all adding. It goes by batches, so that a caller can ask for memory ahead of
  // its use. A batch lasts until the next call, and is empty at the end.
  void Rewind();
  std::span<const RowDigest> NextBatch();

 private:
  static constexpr std::size_t kBatch = 256;
  static constexpr std::size_t kBatchBytes = kBatch * sizeof(RowDigest);

  void Flush();

  MemoryContext memory_ = CurrentMemoryContext;
  BufFile* file_ = nullptr;
  RowDigests unwritten_, batch_;
  std::size_t size_ = 0;
  std::size_t unread_ = 0;
};

}  // namespace tablesync::read
