#include "sync/target.h"

#include <numeric>

namespace tablesync::sync {

using core::Error;
using core::Mode;
namespace sqlstate = core::sqlstate;

const pg::Attribute* MatchColumn(const pg::Table& table, const std::string& name,
                                 const core::Names& rivals) {
  core::Names candidates = table.ColumnNames();
  for (std::string& candidate : candidates) {
    if (candidate != name && core::Contains(rivals, candidate)) candidate.clear();
  }
  const auto found = core::FindName(candidates, name);
  return found ? &table.attributes[*found] : nullptr;
}

bool IgnoresSpelling(const pg::Attribute& column) {
  const Oid type = column.type.Base().oid;
  return column.type.IsString() && type != NAMEOID &&
         ((type != TEXTOID && type != VARCHAROID && type != BPCHAROID) ||
          !pg::Call(get_collation_isdeterministic, column.collation));
}

Positions FirstPositions(std::size_t count) {
  Positions positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

Target::Target(const Plan& plan)
    : table(pg::DescribeTable(pg::RequireRelation(plan.target), AccessShareLock)),
      distribution(pg::DistributionOf(table.oid)) {
  LayOut(plan);
  ChooseUpdated(plan);
  const bool is_history = plan.spec.mode == Mode::kHistory;
  const auto name_of = [&](const std::string& name) -> std::optional<std::string> {
    const pg::Attribute* found = MatchColumn(table, name, {});
    return found == nullptr ? std::nullopt : std::optional(found->name);
  };
  if (is_history) {
    started_at = name_of(plan.spec.period_columns[0]);
    ended_at = name_of(plan.spec.period_columns[1]);
  } else if (plan.spec.on_delete == core::OnDelete::kMark) {
    ended_at = name_of(core::kDeletedAtColumn);
  } else {
    ClearOldMarks(plan);
  }

  keys_are_unique = plan.KeyIsUnique();
  for (std::size_t i = 0; i < plan.key.size(); ++i) {
    keys_are_unique = keys_are_unique &&
                      !(plan.column(plan.key[i]).type.IsString() && IgnoresSpelling(columns[i]));
  }

  core::Names matched;
  for (std::size_t i = 0; i < match_width; ++i) matched.push_back(columns[i].name);
  const bool has_heirs = table.has_children && table.kind == RELKIND_RELATION;
  const std::string open_versions =
      is_history && ended_at
          ? "(" + std::string(pg::Call(quote_identifier, ended_at->c_str())) + " IS NULL)"
          : "";
  for (const pg::UniqueKey& key : pg::UniqueKeys(table.oid)) {
    enforces_key |= key.not_null && key.predicate == open_versions && !has_heirs &&
                    std::all_of(key.columns.begin(), key.columns.end(),
                                [&](const auto& name) { return core::Contains(matched, name); });
  }
}

void Target::LayOut(const Plan& plan) {
  const core::Names rivals = plan.Names(plan.chosen);
  const auto require = [&](const std::string& name) -> const pg::Attribute& {
    const pg::Attribute* found = MatchColumn(table, name, rivals);
    if (found != nullptr && !found->generated) return *found;
    throw Error(
        sqlstate::kUndefinedColumn,
        "target " + pg::DisplayName(table.name) + " has no writable column " + core::Quoted(name),
        "The key and the constants, or without a key the cursor, must be plain columns of the "
        "target.");
  };
  for (const std::size_t position : plan.key) {
    columns.push_back(require(plan.column(position).name));
    sources.push_back(position);
  }
  for (const Constant& constant : plan.constants) {
    const pg::Attribute& column = columns.emplace_back(require(constant.name));
    scope_.push_back(Column(columns.size() - 1) + " " + column.type.EqualsSql() + " " +
                     core::Literal(constant.text));
  }
  first_value = columns.size();
  match_width = plan.key.empty() ? 0 : first_value;
  for (const std::size_t position : plan.chosen) {
    const pg::Attribute* found = MatchColumn(table, plan.column(position).name, rivals);
    const bool in_key = std::find(plan.key.begin(), plan.key.end(), position) != plan.key.end();
    if (in_key || found == nullptr || found->generated) continue;
    columns.push_back(*found);
    sources.push_back(position);
  }
  // Rows that are read again are known by their content, of which the cursor is part.
  if (plan.spec.mode == Mode::kAppend && plan.key.empty() && plan.cursor)
    require(plan.column(*plan.cursor).name);
  if (sources.empty()) {
    throw Error(sqlstate::kUndefinedColumn,
                "target " + pg::DisplayName(table.name) + " has none of the source's columns",
                "Columns are matched by name: rename them in a query, or let the target evolve.");
  }
}

void Target::ChooseUpdated(const Plan& plan) {
  const core::JobSpec& spec = plan.spec;
  if (spec.mode == Mode::kAppend) return;
  const bool is_history = spec.mode == Mode::kHistory;
  const Positions listed = is_history ? plan.Find(spec.track_columns, "track_columns")
                                      : plan.Find(spec.update_columns, "update_columns");
  // Equal keys can still differ, as 1.0 and 1.00 do.
  for (std::size_t i = 0; i < plan.key.size(); ++i) {
    const Oid type = columns[i].type.Base().oid;
    const bool equal_is_same = columns[i].type.IsInteger() || type == UUIDOID ||
                               columns[i].type.IsDateOrTimestamp() ||
                               ((type == TEXTOID || type == VARCHAROID) &&
                                pg::Call(get_collation_isdeterministic, columns[i].collation));
    if (!equal_is_same) (is_history ? tracked : updated).push_back(i);
  }
  for (std::size_t i = first_value; i < columns.size(); ++i) {
    const std::size_t source = sources[i - plan.constants.size()];
    const bool is_listed = std::find(listed.begin(), listed.end(), source) != listed.end();
    const bool is_selected = listed.empty() || is_listed != spec.invert_update_columns;
    if (is_history) {
      (is_selected ? tracked : updated).push_back(i);
    } else if (is_selected) {
      updated.push_back(i);
    }
  }
}

// A job that marked rows earlier must not leave a mark on one that the source has. So the mark
// becomes a last column of the layout, which is NULL in every incoming row.
void Target::ClearOldMarks(const Plan& plan) {
  const pg::Attribute* mark = MatchColumn(table, core::kDeletedAtColumn, {});
  if (mark == nullptr || mark->generated || mark->not_null ||
      mark->type.Base().oid != TIMESTAMPTZOID ||
      core::FindName(source::NamesOf(plan.reader.columns()), mark->name)) {
    return;
  }
  updated.push_back(columns.size());
  columns.push_back(*mark);
}

pg::Types Target::Types() const {
  pg::Types types;
  for (const pg::Attribute& column : columns) types.push_back(column.type);
  return types;
}

Positions Target::OtherThan(const Positions& positions) const {
  Positions others = FirstPositions(columns.size());
  for (const std::size_t position : positions) std::erase(others, position);
  return others;
}

std::optional<std::size_t> Target::PositionOf(std::size_t source) const {
  const std::size_t index = std::find(sources.begin(), sources.end(), source) - sources.begin();
  if (index == sources.size()) return std::nullopt;
  return index + scope_.size() < first_value ? index : index + scope_.size();
}

}  // namespace tablesync::sync
