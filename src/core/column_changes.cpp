#include "core/column_changes.h"

#include <algorithm>
#include <map>

namespace tablesync::core {
namespace {

using Columns = std::vector<const SeenColumn*>;

class Matching {
 public:
  Matching(const SeenTable& before, const SeenTable& now)
      : lost_(InOrder(before)), found_(InOrder(now)), all_before_(lost_), all_now_(found_) {}

  template <typename Test>
  void Pair(Test are_one) {
    for (const SeenColumn* column : Columns(found_)) {
      const auto old = std::find_if(lost_.begin(), lost_.end(), [&](const SeenColumn* each) {
        return are_one(*each, *column);
      });
      if (old != lost_.end()) Take(*old, column, Certainty::kCertain);
    }
  }

  // A place is counted from the last column before it that has kept its name.
  void PairByPlace() {
    const std::map<std::string, Columns> old_gaps = Gaps(all_before_, lost_);
    for (const auto& gap : Gaps(all_now_, found_)) {
      const std::string& after = gap.first;
      const Columns& added = gap.second;
      if (!old_gaps.contains(after)) continue;
      const Columns& dropped = old_gaps.at(after);
      const Columns& longer = dropped.size() > added.size() ? dropped : added;
      for (std::size_t i = 0; i < std::min(dropped.size(), added.size()); ++i) {
        if (dropped[i]->type != added[i]->type) continue;
        const auto alike = std::count_if(longer.begin(), longer.end(), [&](const auto* column) {
          return column->type == added[i]->type;
        });
        const bool is_doubtful = dropped.size() != added.size() && alike > 1;
        Take(dropped[i], added[i], is_doubtful ? Certainty::kDoubtful : Certainty::kPresumed);
      }
    }
  }

  [[nodiscard]] std::vector<ColumnChange> Changes(bool is_rewritten) const {
    std::vector<ColumnChange> changes;
    int furthest = 0;
    for (const SeenColumn* column : all_now_) {
      const bool takes_lost_name = HasName(lost_, column->name);
      if (takes_lost_name)
        changes.push_back({.event = ColumnEvent::kReplaced, .name = column->name});
      if (!pairs_.contains(column)) {
        if (!takes_lost_name)
          changes.push_back({.event = ColumnEvent::kAdded, .name = column->name});
        continue;
      }
      const auto& [old, certainty] = pairs_.at(column);
      if (old->name != column->name) {
        changes.push_back({.event = ColumnEvent::kRenamed,
                           .name = column->name,
                           .before = old->name,
                           .certainty = certainty});
      }
      // A column that was dropped and added again has moved to the end.
      const bool has_moved = column->number > 0 && old->number > 0 && old->number < furthest;
      if (column->number > 0) furthest = std::max(furthest, old->number);
      if (old->type != column->type) {
        changes.push_back(
            {.event = ColumnEvent::kRetyped, .name = column->name, .before = old->type});
      } else if (has_moved || (is_rewritten && old->revision != column->revision)) {
        changes.push_back({.event = ColumnEvent::kRewritten, .name = column->name});
      }
    }
    for (const SeenColumn* column : lost_) {
      if (!HasName(all_now_, column->name))
        changes.push_back({.event = ColumnEvent::kDropped, .name = column->name});
    }
    return changes;
  }

 private:
  static Columns InOrder(const SeenTable& table) {
    Columns columns;
    for (const SeenColumn& column : table.columns) columns.push_back(&column);
    std::stable_sort(columns.begin(), columns.end(), [](const auto* left, const auto* right) {
      return left->number < right->number;
    });
    return columns;
  }

  static bool HasName(const Columns& columns, const std::string& name) {
    return std::any_of(columns.begin(), columns.end(),
                       [&](const SeenColumn* column) { return column->name == name; });
  }

  static std::map<std::string, Columns> Gaps(const Columns& all, const Columns& unpaired) {
    std::map<std::string, Columns> gaps;
    std::string after;
    for (const SeenColumn* column : all) {
      if (!HasName(unpaired, column->name)) {
        after = column->name;
      } else if (column->number > 0) {
        gaps[after].push_back(column);
      }
    }
    return gaps;
  }

  void Take(const SeenColumn* old, const SeenColumn* column, Certainty certainty) {
    pairs_[column] = {old, certainty};
    std::erase(lost_, old);
    std::erase(found_, column);
  }

  Columns lost_, found_;  // those that are not paired yet
  Columns all_before_, all_now_;
  std::map<const SeenColumn*, std::pair<const SeenColumn*, Certainty>> pairs_;
};

}  // namespace

Names SeenTable::ColumnNames() const {
  Names names;
  for (const SeenColumn& column : columns) names.push_back(column.name);
  return names;
}

std::vector<ColumnChange> CompareColumns(const SeenTable& before, const SeenTable& now) {
  Matching matching(before, now);
  if (!now.identity.empty() && now.identity == before.identity) {
    matching.Pair([](const SeenColumn& old, const SeenColumn& column) {
      return old.name == column.name &&
             (old.number == column.number || old.number == 0 || column.number == 0);
    });
    matching.Pair([](const SeenColumn& old, const SeenColumn& column) {
      return old.number > 0 && old.number == column.number;
    });
  } else {
    matching.Pair([](const auto& old, const auto& column) { return old.name == column.name; });
    matching.PairByPlace();
  }
  return matching.Changes(!before.storage.empty() && before.storage != now.storage);
}

}  // namespace tablesync::core
