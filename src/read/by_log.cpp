#include "read/by_log.h"

#include "pg/session.h"
#include "read/by_comparison.h"
#include "read/by_xid.h"
#include "read/source_rows.h"
#include "source/decoder.h"
#include "target/conversion.h"

namespace tablesync::read {
namespace {

// A list of this length hides the cost of a request. One of several columns is slow to plan.
constexpr std::size_t kListLength = 10'000;
constexpr std::size_t kCompoundListLength = 200;
// Well below MySQL's max_allowed_packet.
constexpr std::size_t kListBytes = std::size_t{256} * 1024;

// Looking up half of a large table takes longer than comparing all of it.
bool IsTooMany(std::size_t keys, double rows) {
  return keys > kListLength && static_cast<double>(keys) > rows / 2 && rows > 0;
}

std::string Shortened(const std::string& digest) { return std::to_string(pg::HashBytes(digest)); }

// The log's keys, and those of the rows that the last run set aside.
class KeyList {
 public:
  KeyList(const Context& context, std::vector<std::string_view> logged)
      : context_(context), keys_(std::move(logged)) {
    for (const std::size_t position : context.plan.key) {
      types_.push_back({context.plan.column(position).type.oid});
      are_integers_ = are_integers_ && types_.back().IsInteger();
    }
    for (const core::Reject& reject : *context.earlier_rejects) {
      core::Names values = reject.source_values;
      for (std::string& value : values) value = source::ToUtf8(value);
      rejected_.insert(core::Join(values, {&core::kKeySeparator, 1}));
    }
    if (rejected_.empty()) return;
    std::erase_if(keys_, [this](std::string_view key) { return rejected_.contains(key); });
    keys_.insert(keys_.end(), rejected_.begin(), rejected_.end());
  }

  [[nodiscard]] std::size_t size() const { return keys_.size(); }

  // Otherwise one key may find two rows, as where the source's comparison ignores letter case.
  [[nodiscard]] bool are_integers() const { return are_integers_; }

  // Two spellings that the source takes for one key find the same row, and may be in different
  // lists.
  [[nodiscard]] bool MayRepeatRows() const { return !are_integers_ && ListEnd(0) < keys_.size(); }

  // False if one of them is no value of the key's type here, as where it has a character that we
  // lack.
  [[nodiscard]] bool AreReadable() const {
    return are_integers_ || Succeeds([this] { ForEach([](const core::Names& /*key*/) {}); });
  }

  pg::Value NextCondition() {
    if (next_ == keys_.size()) return std::nullopt;
    const pg::ScratchMemory memory;
    std::vector<core::Names> list;
    for (const std::size_t end = ListEnd(next_); next_ < end; ++next_)
      list.push_back(ValuesOf(keys_[next_]));
    return context_.reader.Among(context_.plan.key, list);
  }

  // With the constants. Null if the target cannot hold one of them.
  [[nodiscard]] Rows InTargetTypes() const {
    const Target& target = context_.target;
    const pg::Types types = target.KeyTypes();
    auto keys = std::make_unique<pg::RowStore>(types);
    const bool fit = Succeeds([&] {
      pg::RowBuffer row(types.size());
      std::vector<target::Conversion> conversions;
      for (std::size_t i = 0; i < target.key_width; ++i)
        conversions.emplace_back(target.columns[i].name, target.columns[i].mapped->incoming_type,
                                 types[i], /*may_cut=*/false);
      for (std::size_t i = target.key_width; i < types.size(); ++i)
        row->values[i] = types[i].FromText(target.columns[i].mapped->constant);
      ForEach([&](const core::Names& key) {
        for (std::size_t i = 0; i < key.size(); ++i) {
          row->values[i] = types_[i].FromText(key[i]);
          if (!conversions[i].IsIdentity())
            pg::Guard([&] { conversions[i].Apply(row->values[i], row->nulls[i]); });
        }
        keys->Add(*row.get());
      });
    });
    return fit ? std::move(keys) : nullptr;
  }

 private:
  static bool Succeeds(const std::function<void()>& body) {
    return !pg::TrySubtransaction(body, source::IsAboutValue);
  }

  [[nodiscard]] std::size_t ListEnd(std::size_t start) const {
    const std::size_t last =
        std::min(keys_.size(), start + (types_.size() == 1 ? kListLength : kCompoundListLength));
    std::size_t end = start;
    for (std::size_t bytes = 0; end < last && bytes < kListBytes; ++end) bytes += keys_[end].size();
    return end;
  }

  // As the warehouse prints them.
  [[nodiscard]] core::Names ValuesOf(std::string_view key) const {
    core::Names values = core::Split(key, core::kKeySeparator);
    if (values.size() != types_.size())
      throw core::Error(core::sqlstate::kDataException, "a key has other columns");
    for (std::size_t i = 0; !are_integers_ && i < values.size(); ++i) {
      const char* text = pg::Call(pg_any_to_server, values[i].c_str(),
                                  static_cast<int>(values[i].size()), PG_UTF8);
      values[i] = types_[i].ToText(types_[i].FromText(text));
    }
    return values;
  }

  void ForEach(const std::function<void(const core::Names&)>& visit) const {
    pg::Arena memory;
    const pg::UseMemory use(memory.get());
    for (const std::string_view key : keys_) {
      pg::CheckForInterrupts();
      visit(ValuesOf(key));
      memory.Reset();
    }
  }

  const Context& context_;
  std::vector<std::string_view> keys_;
  std::set<std::string, std::less<>> rejected_;
  pg::Types types_;
  bool are_integers_ = true;
  std::size_t next_ = 0;
};

// Adds the key of each row to `found`.
Rows LookUp(const Context& context, KeyList& keys, pg::RowStore& found) {
  Rows staged = std::make_unique<pg::RowStore>(context.target.Types());
  SourceRows rows(context, {.next_list = [&] { return keys.NextCondition(); },
                            .meanwhile = [&] { OfferEarly(context, staged); },
                            .may_repeat = keys.MayRepeatRows()});
  while (const pg::Row* row = rows.Next()) {
    staged->Add(*row);
    found.Add(*row);
  }
  return staged;
}

}  // namespace

LogProbe ProbeLog(const Context& context, const Capture& capture,
                  const std::optional<catalog::Captured>& last_run, bool finds_absent) {
  if (!capture.table.obstacle.empty()) return {.obstacle = capture.table.obstacle};
  if (!capture.log->obstacle().empty()) return {.obstacle = capture.log->obstacle()};
  if (!capture.target.obstacle.empty()) return {.obstacle = capture.target.obstacle};
  if (!context.target.keys_are_unique) return {.obstacle = "the source does not enforce the key"};
  // A trigger may keep a row out of the target, and so hide a deleted one from the counts of a run
  // that skips the log. Without a snapshot, the next run does not skip it.
  const catalog::Captured next{
      .source = capture.source,
      .position = capture.log->next(),
      .snapshot = capture.target.has_user_triggers ? std::nullopt : capture.log->Xids(),
      .table = Shortened(capture.table.digest),
      .read_columns = Shortened(ReadColumns(context)),
      .target = Shortened(capture.target.digest),
      .parts = capture.table.parts,
      .found_absent = finds_absent};
  const auto what_changed = [&]() -> std::string {
    if (!last_run) return "no earlier run has left a position";
    if (std::string doubt = capture.log->Doubt(capture.table.number, last_run->position);
        !doubt.empty())
      return doubt;
    const std::optional<core::Names> added = core::AddedParts(last_run->parts, next.parts);
    if (last_run->table != next.table || !added)
      return "the source table was altered, rewritten or published anew";
    if (!added->empty() && !(capture.table.has_xids && last_run->snapshot))
      return "the source table has a new partition";
    if (finds_absent && !last_run->found_absent)
      return "the last run did not look for deleted rows";
    if (last_run->read_columns != next.read_columns) return "the columns that are read changed";
    if (last_run->target != next.target) return "someone else changed the target";
    return AllHaveKeys(*context.earlier_rejects) ? "" : kKeylessReject;
  };
  return {.obstacle = what_changed(), .next = next};
}

std::optional<LogReading> ReadByLog(const Context& context, const Capture& capture, LogProbe& probe,
                                    const catalog::Captured& last_run) {
  const bool finds_absent = probe.next.value().found_absent;
  const core::Names new_partitions = core::AddedParts(last_run.parts, capture.table.parts).value();
  if (capture.log->is_skipped() || !new_partitions.empty()) {
    std::optional<ChangeSet> changes = ReadSinceSnapshot(
        context, last_run.snapshot.value(), new_partitions, finds_absent, probe.obstacle);
    if (!changes) return std::nullopt;
    return LogReading{.changes = std::move(*changes)};
  }
  const source::ReadStats before = context.stats;
  const auto give_up = [&](const char* obstacle) {
    probe.obstacle = obstacle;
    context.stats.DiscardRowsSince(before);
    return std::nullopt;
  };
  KeyList keys(context, capture.log->KeysSince(capture.table.number, last_run.position));
  if (IsTooMany(keys.size(), context.plan.source.row_estimate))
    return give_up("too many of its rows changed");
  if (!keys.AreReadable()) return give_up("a changed key cannot be read");

  LogReading reading{.changes = {.absent = std::make_unique<pg::RowStore>(pg::Types())},
                     .keys = keys.size()};
  if (keys.size() == 0) return reading;
  if (context.progress != nullptr) context.progress->Expect(static_cast<int64>(keys.size()));
  pg::RowStore found(context.target.KeyTypes());
  reading.changes.rows = LookUp(context, keys, found);
  if (!finds_absent || (keys.are_integers() && found.size() == static_cast<int64>(keys.size())))
    return reading;
  const Rows listed = keys.InTargetTypes();
  if (!listed) return give_up("a changed key does not fit the target");
  reading.changes.absent = WithoutRejected(context, WithKeysNotIn(context.target, *listed, found));
  return reading;
}

}  // namespace tablesync::read
