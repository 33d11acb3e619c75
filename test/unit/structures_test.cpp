#include <gtest/gtest.h>

#include <random>

#include "core/digest_set.h"
#include "core/graph.h"

namespace tablesync::core {
namespace {

TEST(DigestSet, BehavesAsAMultiset) {
  std::mt19937_64 random(1);
  constexpr unsigned kKinds = 50;
  // Few different homes, and one at the table's end, so that probes collide and wrap around.
  const auto digest = [](unsigned kind) {
    return Digest{~std::uint64_t{0} / (kind % 3 + 1), kind};
  };
  DigestSet set(kKinds);
  std::multiset<unsigned> model;
  for (int step = 0; step < 20000; ++step) {
    const auto kind = static_cast<unsigned>(random() % kKinds);
    if (random() % 5 < 2) {
      set.Add(digest(kind));
      model.insert(kind);
    } else {
      ASSERT_EQ(set.Take(digest(kind)), !model.extract(kind).empty());
    }
    ASSERT_EQ(set.size(), model.size());
  }
}

TEST(Graph, PutsParentsFirstAndSurvivesCycles) {
  EXPECT_EQ(ParentsFirst({{2}, {}, {3}, {}}), (std::vector<std::size_t>{3, 2, 0, 1}));
  EXPECT_EQ(ParentsFirst({{1}, {0}}), (std::vector<std::size_t>{1, 0}));
}

TEST(Graph, FindsDescendants) {
  EXPECT_EQ(WithDescendants({{2}, {}, {3}, {0}}, 3), (std::set<std::size_t>{0, 2, 3}));
}

}  // namespace
}  // namespace tablesync::core
