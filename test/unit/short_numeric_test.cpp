#include "core/short_numeric.h"

#include <gtest/gtest.h>

#include <cstring>
#include <vector>

namespace tablesync::core {
namespace {

using Words = std::vector<std::uint16_t>;

Words WordsOf(const ShortNumeric& number) {
  Words words(number.bytes().size() / 2);
  std::memcpy(words.data(), number.bytes().data(), number.bytes().size());
  return words;
}

// Both are empty if the number is left to the server.
Words OfText(std::string_view text) {
  ShortNumeric number;
  return number.FromText(text) ? WordsOf(number) : Words();
}

Words OfBinary(const Words& sent) {
  std::string bytes;
  for (const std::uint16_t word : sent)
    bytes += {static_cast<char>(word >> 8U), static_cast<char>(word)};
  ShortNumeric number;
  return number.FromBinary(bytes) ? WordsOf(number) : Words();
}

TEST(ShortNumeric, DigitsAreAlignedAtThePoint) {
  EXPECT_EQ(OfText("12345.6"), (Words{0x8081, 1, 2345, 6000}));
  EXPECT_EQ(OfText("-0.00001"), (Words{0xa2fe, 1000}));
  EXPECT_EQ(OfText(".5"), OfText("000000.5"));
  EXPECT_EQ(OfText("100000000"), (Words{0x8002, 1}));
}

TEST(ShortNumeric, ZeroKeepsOnlyItsScale) {
  EXPECT_EQ(OfText("-0.00"), Words{0x8100});
  EXPECT_EQ(OfBinary({0, 5, 0x4000, 2}), Words{0x8100});
}

TEST(ShortNumeric, OtherTextIsLeftToTheServer) {
  for (const char* text : {"", "-", ".", "1e5", " 1", "+1", "1.2.3", "--1", "NaN", "1_000"})
    EXPECT_EQ(OfText(text), Words()) << text;
  EXPECT_EQ(OfText(std::string(60, '9')).size(), 16);
  EXPECT_EQ(OfText(std::string(61, '9')), Words());
}

TEST(ShortNumeric, OnlyTheServersOwnBinaryFormIsTaken) {
  EXPECT_EQ(OfBinary({3, 1, 0, 1, 1, 2345, 6000}), OfText("12345.6"));
  EXPECT_EQ(OfBinary({1, 0xfffe, 0x4000, 5, 1000}), OfText("-0.00001"));
  for (const Words& sent : std::vector<Words>{{0, 0, 0xc000, 0},        // NaN
                                              {1, 0, 0, 0, 10000},      // not a digit
                                              {2, 1, 0, 0, 0, 1},       // a zero first
                                              {2, 1, 0, 0, 1, 0},       // a zero last
                                              {1, 0xffff, 0, 1, 1200},  // more than its scale
                                              {1, 0xffff, 0, 0, 1000},
                                              {1, 64, 0, 0, 1},
                                              {1, 0, 0, 64, 1},
                                              {2, 0, 0, 4, 1},
                                              {0, 0, 0}})
    EXPECT_EQ(OfBinary(sent), Words()) << testing::PrintToString(sent);
}

}  // namespace
}  // namespace tablesync::core
