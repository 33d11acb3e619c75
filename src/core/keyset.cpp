#include "core/keyset.h"

#include "core/dialect.h"

namespace tablesync::core {

std::string Beyond(const Names& columns, const Names& values, Side side, bool inclusive) {
  const auto compare = [&](std::size_t i, bool or_equal) {
    return columns[i] + (side == Side::kAbove ? " >" : " <") + (or_equal ? "= " : " ") + values[i];
  };
  std::size_t i = values.size() - 1;
  std::string condition = compare(i, inclusive);
  while (i-- > 0) condition = AllOf({compare(i, true), AnyOf({compare(i, false), condition})});
  return condition;
}

}  // namespace tablesync::core
