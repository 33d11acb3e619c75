#include "read/keyset.h"

namespace tablesync::read {

using core::AllOf;
using core::Side;

Positions KeysetOrder(const Plan& plan) {
  if (!plan.cursor) return plan.key;
  Positions order{*plan.cursor};
  if (plan.CursorIsUnique()) return order;
  std::copy_if(plan.key.begin(), plan.key.end(), std::back_inserter(order),
               [&](std::size_t position) { return position != *plan.cursor; });
  return order;
}

std::string Unordered(const source::Reader& reader, const Positions& columns) {
  core::Names tests;
  for (const std::size_t column : columns) tests.push_back(reader.IsNull(column));
  std::erase(tests, "");
  return core::AnyOf(tests);
}

std::optional<core::Names> FindBoundary(source::Reader& reader, const Positions& order, Side side,
                                        const std::string& condition, int64 count) {
  const std::string unordered = Unordered(reader, order);
  const auto row = reader.ReadOne(
      {.columns = order,
       .condition = AllOf({condition, unordered.empty() ? "" : "NOT (" + unordered + ")"}),
       .order = order,
       .direction = side,
       .limit = 1,
       .offset = count - 1});
  if (!row) return std::nullopt;
  core::Names values;
  for (const pg::Value& value : *row) {
    if (!value) return std::nullopt;  // it was changed on the way, so the source would not know it
    values.push_back(*value);
  }
  return values;
}

}  // namespace tablesync::read
