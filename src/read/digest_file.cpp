#include "read/digest_file.h"

namespace tablesync::read {

DigestFile::~DigestFile() {
  if (file_ != nullptr) pg::Release([this] { BufFileClose(file_); });
}

void DigestFile::Flush() {
  const pg::UseMemory use(memory_);
  if (file_ == nullptr) file_ = pg::Call(BufFileCreateTemp, false);
  pg::Call(BufFileWrite, file_, unwritten_.data(), kBatchBytes);
  unwritten_.clear();
}

void DigestFile::Rewind() {
  unread_ = size_;
  if (file_ != nullptr) pg::Call(BufFileSeek, file_, 0, 0, SEEK_SET);
}

std::span<const RowDigest> DigestFile::NextBatch() {
  if (unread_ <= unwritten_.size()) return {unwritten_.data(), std::exchange(unread_, 0)};
  pg::CheckForInterrupts();
  batch_.resize(kBatch);
  if (pg::Call(BufFileRead, file_, batch_.data(), kBatchBytes) != kBatchBytes) {
    throw core::Error(core::sqlstate::kInternal, "a temporary file ended early");
  }
  unread_ -= kBatch;
  return batch_;
}

}  // namespace tablesync::read
