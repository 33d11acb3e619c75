// A multiset of row digests, in one flat allocation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tablesync::core {

struct Digest {
  std::uint64_t high;
  std::uint32_t low;
};

class DigestSet {
 public:
  // `capacity` is the greatest number of different digests that will be added.
  explicit DigestSet(std::size_t capacity) : slots_(capacity + capacity / 3 + 1) {}

  void Add(Digest digest) {
    Slot& slot = Find(digest);
    slot = {digest.high, digest.low, slot.copies_plus_one == 0 ? 2 : slot.copies_plus_one + 1};
    ++size_;
  }

  // Removes one copy, if there is one.
  bool Take(Digest digest) {
    Slot& slot = Find(digest);
    if (slot.copies_plus_one < 2) return false;
    --slot.copies_plus_one;
    --size_;
    return true;
  }

  void Prefetch(Digest digest) const { __builtin_prefetch(&slots_[Home(digest)]); }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

 private:
  struct Slot {
    std::uint64_t high = 0;
    std::uint32_t low = 0;
    std::uint32_t copies_plus_one = 0;  // an emptied slot must still lead on to those behind it
  };

  [[nodiscard]] std::size_t Home(Digest digest) const {
    return ((digest.high >> 32U) * slots_.size()) >> 32U;
  }

  Slot& Find(Digest digest) {
    for (std::size_t at = Home(digest);; at = at + 1 == slots_.size() ? 0 : at + 1) {
      Slot& slot = slots_[at];
      if (slot.copies_plus_one == 0 || (slot.high == digest.high && slot.low == digest.low)) {
        return slot;
      }
    }
  }

  std::vector<Slot> slots_;
  std::size_t size_ = 0;
};

}  // namespace tablesync::core
