#include "read/look_up.h"

#include "read/source_rows.h"

namespace tablesync::read {
namespace {

// SQL Server fails to plan a much longer list.
constexpr std::size_t kKeysPerLookUp = 500;

bool CanLookUp(const Context& context) {
  const Positions& key = context.plan.key;
  for (std::size_t i = 0; i < key.size(); ++i) {
    const pg::Type here = context.target.columns[i].type.Base();
    const pg::Type there = context.plan.column(key[i]).type;
    if (!context.reader.CanFindBy(key[i]) ||
        (here.oid != there.oid && !(here.IsString() && there.IsString())))
      return false;
  }
  // If the target does not enforce the key, an absent row may be a surplus copy, whose key the
  // source does have.
  return !key.empty() && context.target.enforces_key;
}

}  // namespace

Rows LookUpKeys(const Context& context, const pg::RowStore& rows, const std::string& condition) {
  if (!CanLookUp(context)) return nullptr;
  const std::size_t width = context.target.key_width;
  const pg::Stream wanted = rows.Scan();
  bool has_more = true;
  const auto next_list = [&]() -> pg::Value {
    std::vector<core::Names> keys;
    while (has_more && keys.size() < kKeysPerLookUp) {
      const pg::Row* row = wanted->Next();
      has_more = row != nullptr;
      if (!has_more || std::count(row->nulls, row->nulls + width, true) > 0) continue;
      core::Names& key = keys.emplace_back();
      for (std::size_t i = 0; i < width; ++i) key.push_back(rows.types()[i].ToText(row->values[i]));
    }
    if (keys.empty()) return std::nullopt;
    return core::AllOf({condition, context.reader.Among(context.plan.key, keys)});
  };
  source::ReadStats uncounted;
  SourceRows found(context.CountingIn(uncounted),
                   {.only = Positions(), .next_list = next_list, .may_repeat = true});
  return Stage(context.target, found);
}

}  // namespace tablesync::read
