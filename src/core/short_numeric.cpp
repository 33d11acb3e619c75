#include "core/short_numeric.h"

#include <algorithm>

namespace tablesync::core {
namespace {

constexpr std::size_t kDecimalsPerDigit = 4;
constexpr std::array<unsigned, kDecimalsPerDigit + 1> kPowersOfTen{1, 10, 100, 1000, 10000};
constexpr int kLargestWeight = 63;
constexpr std::size_t kLargestScale = 63;

std::size_t DigitsFor(std::size_t decimals) {
  return (decimals + kDecimalsPerDigit - 1) / kDecimalsPerDigit;
}

}  // namespace

void ShortNumeric::SetHeader(bool is_negative, int weight, std::size_t scale) {
  constexpr unsigned kShort = 0x8000;
  constexpr unsigned kNegative = 0x2000;
  constexpr unsigned kWeightBits = 0x7f;
  words_[0] = static_cast<std::uint16_t>(kShort | scale << 7U);
  if (digits_ > 0)  // zero has neither sign nor weight
    words_[0] |= (is_negative ? kNegative : 0) | (static_cast<unsigned>(weight) & kWeightBits);
}

bool ShortNumeric::FromText(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  const std::size_t point = std::min(text.find('.'), text.size());
  const std::size_t scale = text.size() - std::min(point + 1, text.size());
  if (point + scale == 0 || DigitsFor(point) + DigitsFor(scale) > kMostDigits) return false;

  // Digits are aligned at the point, so zeros fill up the first and the last.
  int weight = static_cast<int>(DigitsFor(point)) - 1;
  std::size_t decimals = DigitsFor(point) * kDecimalsPerDigit - point;
  unsigned digit = 0;
  digits_ = 0;
  const auto append = [&] {
    if (digit == 0 && digits_ == 0) {
      --weight;
    } else {
      words_[++digits_] = static_cast<std::uint16_t>(digit);
    }
    decimals = digit = 0;
  };
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (i == point) continue;
    if (text[i] < '0' || text[i] > '9') return false;
    digit = digit * 10 + (text[i] - '0');
    if (++decimals == kDecimalsPerDigit) append();
  }
  if (decimals > 0) {
    digit *= kPowersOfTen[kDecimalsPerDigit - decimals];
    append();
  }
  while (digits_ > 0 && words_[digits_] == 0) --digits_;
  SetHeader(is_negative, weight, scale);
  return true;
}

bool ShortNumeric::FromBinary(std::string_view sent) {
  constexpr std::size_t kHeaderWords = 4;
  constexpr unsigned kSentNegative = 0x4000;
  const auto word = [&](std::size_t i) -> unsigned {
    return static_cast<std::uint8_t>(sent[2 * i]) << 8U |
           static_cast<std::uint8_t>(sent[2 * i + 1]);
  };
  if (sent.size() < 2 * kHeaderWords) return false;
  digits_ = word(0);
  const int weight = static_cast<std::int16_t>(word(1));
  const unsigned sign = word(2);
  const std::size_t scale = word(3);
  if (digits_ > kMostDigits || sent.size() != 2 * (kHeaderWords + digits_) ||
      (sign != 0 && sign != kSentNegative) || std::abs(weight) > kLargestWeight ||
      scale > kLargestScale)
    return false;
  for (std::size_t i = 0; i < digits_; ++i) {
    if (word(kHeaderWords + i) >= kPowersOfTen.back()) return false;
    words_[1 + i] = static_cast<std::uint16_t>(word(kHeaderWords + i));
  }
  if (digits_ > 0) {
    // The server would drop zeros at the ends, and decimals beyond the scale.
    const int beyond_scale =
        (static_cast<int>(digits_) - 1 - weight) * int{kDecimalsPerDigit} - static_cast<int>(scale);
    if (words_[1] == 0 || words_[digits_] == 0 || beyond_scale >= int{kDecimalsPerDigit} ||
        (beyond_scale > 0 && words_[digits_] % kPowersOfTen[beyond_scale] != 0))
      return false;
  }
  SetHeader(sign == kSentNegative, weight, scale);
  return true;
}

}  // namespace tablesync::core
