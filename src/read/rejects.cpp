#include "read/rejects.h"

#include "pg/session.h"
#include "read/by_comparison.h"
#include "target/conversion.h"

namespace tablesync::read {
namespace {

using core::FoundBy;

constexpr std::size_t kLongestError = 1000;
constexpr std::size_t kLongestKeyValue = 1000;
// Without a key, a row is shown by the starts of its first values.
constexpr std::size_t kLongestOtherValue = 100;
constexpr std::size_t kMostOtherValues = 20;

struct SourceValue {
  pg::Value text;
  bool is_readable = true;
};
// By position in the source.
using SourceValues = std::map<std::size_t, SourceValue>;

std::string KeyJson(const Plan& plan, const SourceValues& values) {
  const std::size_t longest = plan.key.empty() ? kLongestOtherValue : kLongestKeyValue;
  core::Names members;
  for (const auto& [position, value] : values) {
    const source::Column& column = plan.column(position);
    const bool is_shown =
        plan.key.empty()
            ? !column.is_private && (members.size() < kMostOtherValues || position == plan.cursor)
            : std::find(plan.key.begin(), plan.key.end(), position) != plan.key.end();
    if (!is_shown) continue;
    std::string json = "null";
    if (value.text && (!value.is_readable || value.text->size() > longest ||
                       column.type.oid >= FirstNormalObjectId)) {
      json = pg::JsonString(pg::Abridge(*value.text, longest));
    } else if (value.text) {
      json = pg::Evaluate(
          "pg_catalog.to_json($1::" + pg::Type{column.type.oid}.QualifiedSql() + ")::text",
          {value.text});
      if (column.type.oid == JSONOID) json = pg::JsonString(json);  // jsonb may not take it
    }
    members.push_back(pg::JsonString(column.name) + ": " + json);
  }
  return "{" + core::Join(members) + "}";
}

// Nothing unless each of the columns has a value that could be read.
core::Names TextsOf(const SourceValues& values, const Positions& columns) {
  core::Names texts;
  for (const std::size_t column : columns) {
    const auto found = values.find(column);
    if (found == values.end() || !found->second.text || !found->second.is_readable) return {};
    texts.push_back(*found->second.text);
  }
  return texts;
}

core::Reject MakeReject(const Context& context, const SourceValues& values,
                        const core::Names& target_key, const core::Error& error) {
  const Plan& plan = context.plan;
  core::Reject reject{
      .key = KeyJson(plan, values),
      .column = error.column,
      .error = pg::Abridge(
          error.message + (error.detail.empty() ? "" : "\nDETAIL: " + error.detail), kLongestError),
      .sqlstate = error.sqlstate,
      .target_key = target_key};
  const auto can_find_by = [&](std::size_t column) { return context.reader.CanFindBy(column); };
  const core::Names key = TextsOf(values, plan.key);
  const bool has_key = !key.empty() && std::all_of(plan.key.begin(), plan.key.end(), can_find_by);
  const bool has_cursor = plan.cursor && can_find_by(*plan.cursor) &&
                          values.contains(*plan.cursor) && values.at(*plan.cursor).is_readable;
  // If the key is at fault, mending the row may change it.
  const bool is_key_bad = target_key.empty() || core::Contains(plan.Names(plan.key), error.column);
  const bool uses_cursor = has_cursor && (!has_key || is_key_bad);
  if (has_key) reject.source_values = key;
  if (has_key) reject.found_by = uses_cursor ? FoundBy::kKeyOrCursor : FoundBy::kKey;
  if (!has_key && uses_cursor) reject.found_by = FoundBy::kCursor;
  if (uses_cursor && values.at(*plan.cursor).text)
    reject.source_values.push_back(*values.at(*plan.cursor).text);
  return reject;
}

// Nothing if the target cannot hold this key.
core::Names InTargetTypes(const Target& target, const core::Names& key) {
  core::Names converted;
  const auto convert = [&] {
    for (std::size_t i = 0; i < key.size(); ++i) {
      const target::LayoutColumn& column = target.columns[i];
      const pg::Type from = column.mapped->incoming_type;
      const target::Conversion conversion(column.name, from, column.type, /*may_cut=*/false);
      Datum value = pg::Type{from.oid}.FromText(key[i]);
      bool is_null = false;
      if (!conversion.IsIdentity()) pg::Guard([&] { conversion.Apply(value, is_null); });
      converted.push_back(column.type.ToText(value));
    }
  };
  if (pg::TrySubtransaction(convert, source::IsAboutValue)) return {};
  return converted;
}

}  // namespace

core::Reject RejectOf(const Context& context, const Positions& fetched, const source::BadRow& bad) {
  const pg::ScratchMemory memory;
  SourceValues values;
  for (std::size_t i = 0; i < fetched.size(); ++i) {
    const bool tells_row = context.plan.key.empty() || i < context.plan.key.size() ||
                           fetched[i] == context.plan.cursor;
    if (!tells_row) continue;
    SourceValue& value = values[fetched[i]];
    if (bad.unreadable.contains(i)) value = {.text = bad.unreadable.at(i), .is_readable = false};
    if (!bad.row.nulls[i])
      value.text = context.plan.column(fetched[i]).type.ToText(bad.row.values[i]);
  }
  return MakeReject(context, values,
                    InTargetTypes(context.target, TextsOf(values, context.plan.key)), bad.error);
}

core::Reject RejectOf(const Context& context, const pg::Row& staged, const core::Error& error) {
  const pg::ScratchMemory memory;
  const Target& target = context.target;
  SourceValues values;
  core::Names target_key;
  core::Error named = error;
  for (std::size_t i = 0; i < target.columns.size(); ++i) {
    const target::LayoutColumn& column = target.columns[i];
    const std::optional<std::size_t> source = column.mapped->source;
    if (source && column.name == error.column) named.column = context.plan.column(*source).name;
    if (!source || column.mapped->transform ||
        (target.key_width > 0 && i >= target.key_width && source != context.plan.cursor))
      continue;
    pg::Value& text = values[*source].text;
    if (staged.nulls[i]) continue;
    text = column.type.ToText(staged.values[i]);
    if (i < target.key_width) target_key.push_back(*text);
    const pg::Type from{column.mapped->incoming_type.oid};
    if (from.oid != column.type.oid)
      text = pg::Evaluate("$1::" + column.type.QualifiedSql() + "::" + from.QualifiedSql(), {text});
  }
  return MakeReject(context, values, target_key, named);
}

void AddReject(source::ReadStats& stats, core::Reject reject) {
  stats.rejects.push_back(std::move(reject));
  core::LimitRejects(stats.rejects.size(), stats.rejects.front().error);
}

Rows RejectedKeys(const Target& target, const core::Rejects& rejects) {
  const pg::Types types = target.KeyTypes();
  auto keys = std::make_unique<pg::RowStore>(types);
  const pg::ScratchMemory memory;
  pg::RowBuffer key(types.size());
  for (const core::Reject& reject : rejects) {
    if (reject.target_key.empty()) continue;
    for (std::size_t i = 0; i < types.size(); ++i)
      key->values[i] = types[i].FromText(i < target.key_width ? reject.target_key[i]
                                                              : target.columns[i].mapped->constant);
    keys->Add(*key.get());
  }
  return keys;
}

int64 CountWithoutCopy(const Target& target, const core::Rejects& rejects) {
  const auto all = static_cast<int64>(rejects.size());
  if (all == 0 || target.key_width == 0) return all;
  const Rows keys = RejectedKeys(target, rejects);
  const std::string sql = "SELECT count(*) FROM _sync_rows s WHERE " +
                          target.Lacks(core::AllOf({target.KeysMatch(), target.IsOpen()}));
  return all - keys->size() + std::stoll(*target.Execute(sql, *keys, target.ByKey()).Single());
}

Rows WithoutRejected(const Context& context, Rows rows) {
  if (!rows || rows->size() == 0 || context.stats.rejects.empty() || context.target.key_width == 0)
    return rows;
  return WithKeysNotIn(context.target, *rows, *RejectedKeys(context.target, context.stats.rejects));
}

bool AllHaveKeys(const core::Rejects& rejects) {
  return std::all_of(rejects.begin(), rejects.end(),
                     [](const core::Reject& reject) { return reject.found_by == FoundBy::kKey; });
}

Retry RetryBeside(const Context& context, const std::string& read_anyway) {
  if (context.earlier_rejects == nullptr) return {};
  const Plan& plan = context.plan;
  std::vector<core::Names> keys;
  std::vector<core::Names> cursors;
  std::set<std::string> conditions;
  for (const core::Reject& reject : *context.earlier_rejects) {
    const bool has_key =
        reject.found_by == FoundBy::kKey || reject.found_by == FoundBy::kKeyOrCursor;
    const std::size_t width = has_key ? plan.key.size() : 0;
    const core::Names& values = reject.source_values;
    if (values.size() < width || (has_key && width == 0)) continue;
    if (has_key)
      keys.emplace_back(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(width));
    if (!plan.cursor || reject.found_by == FoundBy::kKey || reject.found_by == FoundBy::kNothing)
      continue;
    if (values.size() == width) {
      conditions.insert(context.reader.IsNull(*plan.cursor));
    } else {
      cursors.push_back({values.back()});
    }
  }
  if (!keys.empty()) conditions.insert(context.reader.Among(plan.key, keys));
  if (!cursors.empty()) conditions.insert(context.reader.Among({*plan.cursor}, cursors));
  conditions.erase("");
  if (conditions.empty()) return {};
  return {.condition = core::AllOf(
              {core::AnyOf({conditions.begin(), conditions.end()}),
               read_anyway.empty() ? "" : "CASE WHEN " + read_anyway + " THEN 0 ELSE 1 END = 1"})};
}

}  // namespace tablesync::read
