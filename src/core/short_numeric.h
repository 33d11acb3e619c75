// Builds a `numeric` of ordinary size as PostgreSQL stores it. The server's own input functions
// allocate and copy several times for each value, which is a tenth of a load.
//
// The form cannot change, since pg_upgrade keeps stored rows: a header with the sign, the scale and
// the weight of the first digit, and then digits of base 10,000 with no zero at either end.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tablesync::core {

class ShortNumeric {
 public:
  // Both return false for whatever is not plainly such a number. The server must then read it.
  bool FromText(std::string_view text);
  bool FromBinary(std::string_view sent);  // the form of numeric_send

  // Without the length word of a varlena.
  [[nodiscard]] std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), (1 + digits_) * sizeof words_[0]};
  }

 private:
  static constexpr std::size_t kMostDigits = 15;

  void SetHeader(bool is_negative, int weight, std::size_t scale);

  std::array<std::uint16_t, 1 + kMostDigits> words_;
  std::size_t digits_ = 0;
};

}  // namespace tablesync::core
