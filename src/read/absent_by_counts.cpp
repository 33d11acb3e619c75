#include "read/absent_by_counts.h"

#include <bit>
#include <cmath>
#include <limits>

#include "pg/heap_scan.h"
#include "read/by_comparison.h"

namespace tablesync::read {
namespace {

using target::FirstPositions;
using target::Staged;
using target::StagedColumns;

constexpr uint64 kMostBuckets = 65536;

// Nothing for a type whose hash or text could depend on a server's version or settings.
pg::Value HashSql(Oid type, const std::string& value) {
  if (pg::Type{type}.IsInteger()) return "hashint8(" + value + ")";
  if (type == UUIDOID) return "uuid_hash(" + value + ")";
  if (type == TIMESTAMPTZOID) return "timestamp_hash(" + value + " AT TIME ZONE 'UTC')";
  if (type == TIMESTAMPOID) return "timestamp_hash(" + value + ")";
  constexpr std::array<Oid, 7> kPrintAlike{TEXTOID, VARCHAROID, BPCHAROID, NUMERICOID,
                                           DATEOID, BYTEAOID,   BOOLOID};
  if (std::find(kPrintAlike.begin(), kPrintAlike.end(), type) == kPrintAlike.end())
    return std::nullopt;
  return "hashtext(" + value + "::text COLLATE \"C\")";
}

// This balances the counts that are sent against the keys of the buckets that differ. Counting in
// many buckets is slow, so there are no more than it takes to leave most keys out.
uint64 BucketCount(int64 rows, int64 absent) {
  constexpr double kQuickToCount = 4096;
  constexpr double kPerAbsentRow = 32;
  const double balanced = std::sqrt(static_cast<double>(rows) * static_cast<double>(absent));
  const double enough = std::max(kQuickToCount, kPerAbsentRow * static_cast<double>(absent));
  return std::min(kMostBuckets, std::bit_ceil(static_cast<uint64>(std::min(balanced, enough))));
}

// Each bucket is one range of keys, whose width is a power of two.
struct KeyRanges {
  int64 first = 0;
  unsigned shift = 0;
};

// Only for an integer key with few gaps, since the ranges then have about as many rows each.
std::optional<KeyRanges> FindRanges(const Context& context, int64 rows, uint64 count) {
  const Target& target = context.target;
  if (target.key_width != 1 || !target.enforces_key || !target.columns[0].type.IsInteger() ||
      !context.plan.column(context.plan.key[0]).type.IsInteger())
    return std::nullopt;
  const pg::Values ends =
      pg::Execute("SELECT min(" + target.Column(0) + "), max(" + target.Column(0) + ") FROM " +
                  target.Sql() + core::Where(target.Live()))
          .rows.at(0);
  if (!ends[0]) return std::nullopt;
  constexpr uint64 kSparsest = 8;
  constexpr int64 kFarthest = std::numeric_limits<int64>::max() / 4;  // so that no bound overflows
  const int64 first = std::stoll(*ends[0]);
  const int64 last = std::stoll(*ends[1]);
  if (first < -kFarthest || last > kFarthest) return std::nullopt;
  const auto span = static_cast<uint64>(last - first);
  if (span > kSparsest * static_cast<uint64>(rows)) return std::nullopt;
  // The first range starts at a multiple of the width, which may take one more.
  const auto shift = static_cast<unsigned>(std::bit_width(span / (count - 1)));
  return KeyRanges{.first = first & -(int64{1} << shift), .shift = shift};
}

class Buckets {
 public:
  Buckets(const Context& context, int64 rows, int64 absent)
      : context_(context),
        plan_(context.plan),
        target_(context.target),
        count_(std::max<uint64>(2, BucketCount(rows, absent))),
        ranges_(FindRanges(context, rows, count_)) {}

  [[nodiscard]] bool AreComputable() const {
    for (std::size_t i = 0; i < plan_.key.size(); ++i) {
      const source::Column& column = plan_.column(plan_.key[i]);
      const pg::Type ours = target_.columns[i].type.Base();
      const bool is_same = ours == column.type ||
                           (ours.oid == TEXTOID && column.type.oid == VARCHAROID) ||
                           (ours.IsInteger() && column.type.IsInteger());
      if (!column.binary || !is_same || !HashSql(ours.oid, "")) return false;
    }
    return true;
  }

  // The conditions, for the source and for the target, that select the buckets whose counts differ.
  [[nodiscard]] std::pair<std::string, std::string> Differing(const pg::RowStore& new_keys) const {
    const std::vector<int64> surplus = SurplusOfEach(new_keys);
    return {AreIn(surplus, InSource()), AreIn(surplus, InTarget())};
  }

 private:
  using KeyColumn = std::function<std::string(std::size_t)>;

  [[nodiscard]] KeyColumn InSource() const {
    return
        [this](std::size_t i) { return core::Identifier(plan_.column(plan_.key[i]).remote_name); };
  }
  [[nodiscard]] KeyColumn InTarget() const {
    return [this](std::size_t i) { return target_.Column(i); };
  }

  // For each bucket, how many more rows the target has, with the new keys, than the source.
  [[nodiscard]] std::vector<int64> SurplusOfEach(const pg::RowStore& new_keys) const {
    std::vector<int64> surplus(count_);
    const pg::Stream theirs =
        context_.reader.CountBy(Of(InSource()), context_.stats);  // works while we count
    std::string sql = "SELECT " + Of(Staged) + ", 1::int8 FROM _sync_rows s";
    if (ranges_ && target_.IsOneHeap()) {
      CountRanges(surplus);
    } else {
      sql += " UNION ALL SELECT " + Of(InTarget()) + ", count(*) FROM " + target_.Sql() +
             core::Where(target_.Live()) + " GROUP BY 1";
    }
    const pg::Stream ours = pg::Select(sql, {{"_sync_rows", &new_keys}});
    for (const auto& [counts, sign] : {std::pair(ours.get(), 1), std::pair(theirs.get(), -1)}) {
      while (const pg::Row* row = counts->Next()) {
        if (!row->nulls[0])
          surplus.at(DatumGetInt64(row->values[0])) += sign * DatumGetInt64(row->values[1]);
      }
    }
    return surplus;
  }

  // Adds the target's live rows to their buckets.
  void CountRanges(std::vector<int64>& counts) const {
    const AttrNumber ended_at = target_.EndedAtNumber();
    const AttrNumber column = target_.columns[0].number;
    const Oid type = target_.columns[0].type.Base().oid;
    pg::ScanHeap(target_.table.oid, pg::Call(GetTransactionSnapshot),
                 [&](HeapTuple row, TupleDesc columns) {
                   bool is_null = false;
                   const Datum value = heap_getattr(row, column, columns, &is_null);
                   if (is_null || (ended_at != 0 && !heap_attisnull(row, ended_at, columns)))
                     return;
                   const int64 key = type == INT8OID   ? DatumGetInt64(value)
                                     : type == INT4OID ? DatumGetInt32(value)
                                                       : DatumGetInt16(value);
                   ++counts[static_cast<uint64>(key >> ranges_->shift) & (count_ - 1)];
                 });
  }

  // A few ranges are found by index. Anything else is a bitmap, in a subquery so that it is not
  // copied for each partition.
  [[nodiscard]] std::string AreIn(const std::vector<int64>& surplus,
                                  const KeyColumn& column) const {
    constexpr std::size_t kMostRanges = 200;
    core::Names ranges;
    std::string bits((count_ + 7) / 8, '\0');
    for (uint64 bucket = 0; bucket < count_; ++bucket) {
      if (surplus[bucket] == 0) continue;
      bits[bucket / 8] = static_cast<char>(bits[bucket / 8] | 1U << (bucket % 8));
      if (!ranges_ || ranges.size() > kMostRanges) continue;
      const uint64 place =
          (bucket - static_cast<uint64>(ranges_->first >> ranges_->shift)) & (count_ - 1);
      const int64 start = ranges_->first + static_cast<int64>(place << ranges_->shift);
      ranges.push_back(column(0) + " BETWEEN " + std::to_string(start) + " AND " +
                       std::to_string(start + (int64{1} << ranges_->shift) - 1));
    }
    const bool has_partitions = plan_.source.is_partitioned || target_.table.has_children;
    if (!ranges.empty() && ranges.size() <= kMostRanges && !has_partitions)
      return core::AnyOf(ranges);
    return "get_bit((SELECT decode('" + core::Hex(bits) + "', 'hex')), " + Of(column) +
           "::int4) = 1";
  }

  [[nodiscard]] std::string Of(const KeyColumn& column) const {
    core::Names terms;
    for (std::size_t i = 0; i < plan_.key.size(); ++i) {
      terms.push_back(ranges_ ? column(i) + "::int8 >> " + std::to_string(ranges_->shift)
                              : *HashSql(plan_.column(plan_.key[i]).type.oid, column(i)) +
                                    (i == 0 ? "::int8" : "::int8 * " + std::to_string(2 * i + 1)));
    }
    return "((" + core::Join(terms, " + ") + ") & " + std::to_string(count_ - 1) + ")";
  }

  const Context& context_;
  const Plan& plan_;
  const Target& target_;
  uint64 count_;
  std::optional<KeyRanges> ranges_;
};

}  // namespace

Surplus CountSurplus(const Context& context, const pg::RowStore& changed, int64 live_in_target,
                     int64 in_source) {
  const Target& target = context.target;
  auto new_keys = std::make_unique<pg::RowStore>(target.KeyTypes());
  target.ForEach(
      "SELECT " + core::Join(StagedColumns(FirstPositions(target.match_width))) +
          " FROM _sync_rows s WHERE " +
          target.Lacks(core::AllOf({target.KeysMatch(), target.IsOpen()})),
      changed, [&](const pg::Row& row) { new_keys->Add(row); },
      target.IsLookupCheaper(changed) ? target.ByKey() : pg::Joins::kAnyLinear);
  const int64 rows = live_in_target + new_keys->size() - in_source;
  return {.new_keys = std::move(new_keys), .live_in_target = live_in_target, .rows = rows};
}

Rows FindAbsentByCounts(const Context& context, const pg::RowStore& changed, const Surplus& surplus,
                        bool hashes_like_warehouse) {
  if (surplus.rows == 0) return std::make_unique<pg::RowStore>(surplus.new_keys->types());
  const Target& target = context.target;
  const Buckets buckets(context, surplus.live_in_target, surplus.rows);
  const bool is_worth_it = static_cast<uint64>(surplus.rows) < kMostBuckets / 4;
  if (is_worth_it && hashes_like_warehouse && buckets.AreComputable()) {
    const auto [in_source, in_target] = buckets.Differing(*surplus.new_keys);
    Rows absent =
        WithKeysNotIn(target, *CompareKeys(context, in_source, in_target).absent, changed);
    if (absent->size() == surplus.rows) return absent;
  }
  Rows absent = WithKeysNotIn(target, *CompareKeys(context).absent, changed);
  return absent->size() == surplus.rows ? std::move(absent) : nullptr;
}

}  // namespace tablesync::read
