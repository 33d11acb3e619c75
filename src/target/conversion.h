// Converts a value to a target column's type, or fails if that would lose something.
#pragma once

#include "pg/type.h"

namespace tablesync::target {

// Each value is converted, converted back, and compared with what it was.
class Conversion {
 public:
  // Refuses types that cannot be assigned. With `may_cut`, text is cut to fit.
  Conversion(const std::string& column, pg::Type from, pg::Type to, bool may_cut);

  [[nodiscard]] bool IsIdentity() const { return forward_ == nullptr; }

  // Call inside a guard, in short-lived memory. Returns whether the value had to be changed.
  bool Apply(Datum& value, bool& is_null) const;

 private:
  Datum Evaluate(ExprState* expression, Datum value, bool& is_null) const;
  [[nodiscard]] bool Survived(Datum original, Datum converted) const;
  [[noreturn]] void RefuseLoss(Datum original, Datum converted) const;

  pg::Type from_, to_;
  ExprContext* context_ = nullptr;
  ExprState* forward_ = nullptr;
  ExprState* back_ = nullptr;
  FmgrInfo* equals_ = nullptr;
  Oid output_ = InvalidOid;
  int most_characters_ = -1;
  bool counts_loss_ = false;
  bool pads_ = false;  // from text to char(n)
};

// Fails if no value of one type could be stored as the other.
inline void CheckConvertible(const std::string& column, pg::Type from, pg::Type to) {
  static_cast<void>(Conversion(column, from, to, /*may_cut=*/false));
}

}  // namespace tablesync::target
