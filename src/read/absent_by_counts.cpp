#include "read/absent_by_counts.h"

#include <bit>
#include <cmath>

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

class Buckets {
 public:
  Buckets(const Context& context, uint64 count)
      : context_(context), plan_(context.plan), target_(context.target), count_(count) {}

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

  [[nodiscard]] std::string InSource() const {
    return Of(
        [&](std::size_t i) { return core::Identifier(plan_.column(plan_.key[i]).remote_name); });
  }
  [[nodiscard]] std::string InTarget() const {
    return Of([&](std::size_t i) { return target_.Column(i); });
  }

  // An array of those in which the target, with the new keys, has other counts than the source.
  [[nodiscard]] std::string Differing(const pg::RowStore& new_keys) const {
    std::vector<int64> surplus(count_);
    const pg::Stream theirs =
        context_.reader.CountBy(InSource(), context_.stats);  // works while we count
    const pg::Stream ours =
        pg::Select("SELECT " + InTarget() + " FROM " + target_.Sql() + core::Where(target_.Live()) +
                       " UNION ALL SELECT " + Of(Staged) + " FROM _sync_rows s",
                   {{"_sync_rows", &new_keys}});
    while (const pg::Row* row = ours->Next()) {
      if (!row->nulls[0]) ++surplus.at(DatumGetInt64(row->values[0]));
    }
    while (const pg::Row* row = theirs->Next()) {
      if (!row->nulls[0])
        surplus.at(DatumGetInt64(row->values[0])) -= DatumGetInt64(row->values[1]);
    }
    core::Names differing;
    for (std::size_t bucket = 0; bucket < count_; ++bucket) {
      if (surplus[bucket] != 0) differing.push_back(std::to_string(bucket));
    }
    return "'{" + core::Join(differing, ",") + "}'::int8[]";
  }

 private:
  [[nodiscard]] std::string Of(const std::function<std::string(std::size_t)>& column) const {
    core::Names terms;
    for (std::size_t i = 0; i < plan_.key.size(); ++i) {
      terms.push_back(*HashSql(plan_.column(plan_.key[i]).type.oid, column(i)) +
                      (i == 0 ? "::int8" : "::int8 * " + std::to_string(2 * i + 1)));
    }
    return "((" + core::Join(terms, " + ") + ") & " + std::to_string(count_ - 1) + ")";
  }

  const Context& context_;
  const Plan& plan_;
  const Target& target_;
  uint64 count_;
};

}  // namespace

Surplus CountSurplus(const Context& context, const pg::RowStore& changed, int64 live_in_target) {
  const Target& target = context.target;
  pg::Types key_types = target.Types();
  key_types.resize(target.match_width);
  auto new_keys = std::make_unique<pg::RowStore>(key_types);
  target.ForEach("SELECT " + core::Join(StagedColumns(FirstPositions(target.match_width))) +
                     " FROM _sync_rows s WHERE " +
                     target.Lacks(core::AllOf({target.KeysMatch(), target.IsOpen()})),
                 changed, [&](const pg::Row& row) { new_keys->Add(row); });
  const int64 rows =
      live_in_target + new_keys->size() - context.reader.Count(/*condition=*/"", /*distinct=*/{});
  return {.new_keys = std::move(new_keys), .live_in_target = live_in_target, .rows = rows};
}

Rows FindAbsentByCounts(const Context& context, const pg::RowStore& changed, const Surplus& surplus,
                        bool hashes_like_warehouse) {
  if (surplus.rows == 0) return std::make_unique<pg::RowStore>(surplus.new_keys->types());
  const Target& target = context.target;
  const Buckets buckets(context, BucketCount(surplus.live_in_target, surplus.rows));
  const bool is_worth_it = static_cast<uint64>(surplus.rows) < kMostBuckets / 4;
  if (is_worth_it && hashes_like_warehouse && buckets.AreComputable()) {
    const std::string among = " = ANY (" + buckets.Differing(*surplus.new_keys) + ")";
    Rows absent = WithKeysNotIn(
        target,
        *CompareKeys(context, buckets.InSource() + among, buckets.InTarget() + among).absent,
        changed);
    if (absent->size() == surplus.rows) return absent;
  }
  Rows absent = WithKeysNotIn(target, *CompareKeys(context).absent, changed);
  return absent->size() == surplus.rows ? std::move(absent) : nullptr;
}

}  // namespace tablesync::read
