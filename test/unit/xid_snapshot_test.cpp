#include "core/xid_snapshot.h"

#include <gtest/gtest.h>

namespace tablesync::core {
namespace {

std::int64_t Lowest(const XidSnapshot& earlier, const std::string& still_running) {
  return earlier.LowestNewIn(XidSnapshot::Parse("0", "500", still_running));
}

TEST(XidSnapshot, OnlyTransactionsThatHaveEndedHoldItBack) {
  const XidSnapshot earlier = XidSnapshot::Parse("100", "200", "150 100 120");
  EXPECT_EQ(earlier.RunningText(), "100 120 150");
  EXPECT_EQ(Lowest(earlier, ""), 100);
  EXPECT_EQ(Lowest(earlier, "120 150"), 100);
  EXPECT_EQ(Lowest(earlier, "100 150"), 120);
  EXPECT_EQ(Lowest(earlier, "100 120 150 300"), 200);
}

TEST(XidSnapshot, SeesIdsWithoutTheirEpochAcrossAWraparound) {
  const XidSnapshot snapshot =
      XidSnapshot::Parse("4294967290", "4294967300", "4294967290 4294967299");
  EXPECT_TRUE(snapshot.Sees(4294967289));
  EXPECT_FALSE(snapshot.Sees(4294967290));
  EXPECT_TRUE(snapshot.Sees(4294967295));
  EXPECT_FALSE(snapshot.Sees(3));
  EXPECT_FALSE(snapshot.Sees(4));
}

TEST(XidSnapshot, AStandbyListsNoTransactions) {
  EXPECT_EQ(Lowest(XidSnapshot::Parse("100", "200", ""), "100"), 100);
}

TEST(AddedParts, NoneMayChangeOrGo) {
  EXPECT_EQ(AddedParts("1:1", "1:1"), Names());
  EXPECT_EQ(AddedParts("", "1:1"), Names{"1"});
  EXPECT_EQ(AddedParts("1:0 2:2:7", "1:0 2:2:7 30:31:9"), Names{"30"});
  EXPECT_EQ(AddedParts("1:0 2:2:7", "1:0 2:2:8"), std::nullopt);
  EXPECT_EQ(AddedParts("1:0 2:2:7", "1:0"), std::nullopt);
}

}  // namespace
}  // namespace tablesync::core
