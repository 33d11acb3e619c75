#include "target/widening.h"

namespace tablesync::target {
namespace {

using pg::Type;

struct Digits {
  int whole;
  int fraction;
};

int IntegerRank(Oid type) {
  constexpr std::array<Oid, 3> kIntegers{INT2OID, INT4OID, INT8OID};
  const auto* found = std::find(kIntegers.begin(), kIntegers.end(), type);
  return found == kIntegers.end() ? -1 : static_cast<int>(found - kIntegers.begin());
}

bool IsExactNumber(Oid type) { return type == NUMERICOID || IntegerRank(type) >= 0; }

// Nothing for a numeric without limits.
std::optional<Digits> DigitsOf(Type type) {
  constexpr std::array<int, 3> kIntegerDigits{5, 10, 19};
  if (type.oid != NUMERICOID)
    return Digits{.whole = kIntegerDigits.at(IntegerRank(type.oid)), .fraction = 0};
  if (type.typmod < 0) return std::nullopt;
  const auto packed = static_cast<uint32>(type.typmod - VARHDRSZ);
  const int scale = static_cast<int>((packed & 0x7ffU) ^ 1024U) - 1024;
  return Digits{.whole = static_cast<int>(packed >> 16U) - scale, .fraction = scale};
}

Type CommonNumber(Type target, Type source) {
  if (target.oid != NUMERICOID && source.oid != NUMERICOID) {
    return IntegerRank(source.oid) > IntegerRank(target.oid) ? source : target;
  }
  const auto have = DigitsOf(target);
  const auto need = DigitsOf(source);
  if (!have || !need) return {NUMERICOID};
  // An integer type holds every number with one digit less than its greatest.
  const int safe_digits = have->whole - static_cast<int>(target.oid != NUMERICOID);
  if (need->whole <= safe_digits && need->fraction <= have->fraction) return target;
  const int fraction = std::max(have->fraction, need->fraction);
  const int precision = std::max(have->whole, need->whole) + fraction;
  constexpr int kMostDigits = 1000;
  if (precision > kMostDigits) return {NUMERICOID};
  return Type::Parse("numeric(" + std::to_string(precision) + "," + std::to_string(fraction) + ")");
}

bool IsText(Oid type) { return type == TEXTOID || type == VARCHAROID || type == BPCHAROID; }

Type Longer(Type target, Type source) {
  const bool fits = target.typmod < 0 || (source.typmod >= 0 && source.typmod <= target.typmod);
  return fits ? target : source;
}

Type Common(Type target, Type source) {
  if (IsExactNumber(target.oid) && IsExactNumber(source.oid)) return CommonNumber(target, source);
  if (IsText(target.oid) && IsText(source.oid)) {
    const Type longer = Longer(target, source);
    // Padding would make 'x' and 'x ' the same.
    return longer.oid == BPCHAROID && target.oid != BPCHAROID ? Type{VARCHAROID, longer.typmod}
                                                              : longer;
  }
  if (target.oid == FLOAT4OID && source.oid == FLOAT8OID) return source;
  if (target.oid == DATEOID && source.oid == TIMESTAMPOID) return source;
  if (target.oid == BITOID && (source.oid == BITOID || source.oid == VARBITOID) &&
      source != target) {
    return {VARBITOID};
  }
  if (target.oid != source.oid) return target;
  if (target.oid == INTERVALOID) return source.typmod == target.typmod ? target : Type{INTERVALOID};
  if (target.oid == VARBITOID) return Longer(target, source);
  const bool has_fraction = target.oid == TIMESTAMPOID || target.oid == TIMESTAMPTZOID ||
                            target.oid == TIMEOID || target.oid == TIMETZOID;
  return has_fraction && target.typmod != MAX_TIMESTAMP_PRECISION ? Longer(target, source) : target;
}

}  // namespace

bool AreOfOneKind(Type left, Type right) {
  const Oid left_element = pg::Call(get_element_type, left.oid);
  const Oid right_element = pg::Call(get_element_type, right.oid);
  const bool are_arrays = OidIsValid(left_element) && OidIsValid(right_element);
  const auto kind = [](Oid type) -> Oid {
    if (IsExactNumber(type)) return NUMERICOID;
    if (IsText(type)) return TEXTOID;
    if (type == FLOAT4OID) return FLOAT8OID;
    if (type == DATEOID) return TIMESTAMPOID;
    return type == BITOID ? VARBITOID : type;
  };
  return are_arrays ? kind(left_element) == kind(right_element) : kind(left.oid) == kind(right.oid);
}

std::optional<Type> Widened(Type target, Type source) {
  if (target == source) return std::nullopt;
  const Oid target_element = pg::Call(get_element_type, target.oid);
  const Oid source_element = pg::Call(get_element_type, source.oid);
  Type common;
  if (OidIsValid(target_element) && OidIsValid(source_element)) {
    common = Common({target_element, target.typmod}, {source_element, source.typmod});
    common.oid = pg::Call(get_array_type, common.oid);
  } else {
    common = Common(target, source);
  }
  return common == target ? std::nullopt : std::optional(common);
}

}  // namespace tablesync::target
