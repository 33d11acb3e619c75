#include "target/target.h"

#include <numeric>

namespace tablesync::target {
namespace {

using core::Error;
using job::MappedColumn;
using job::Role;
namespace sqlstate = core::sqlstate;

// Equal keys can still differ, as 1.0 and 1.00 do.
bool EqualMeansSame(const pg::Attribute& column) {
  const Oid type = column.type.Base().oid;
  return column.type.IsInteger() || type == UUIDOID || column.type.IsDateOrTimestamp() ||
         ((type == TEXTOID || type == VARCHAROID) &&
          pg::Call(get_collation_isdeterministic, column.collation));
}

}  // namespace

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
    : Target(plan, pg::DescribeTable(pg::RequireRelation(plan.target), AccessShareLock),
             plan.target.Sql()) {}

Target Target::AsIfCreated(const Plan& plan) {
  pg::Table table{.name = plan.target};
  for (const MappedColumn& column : plan.map.columns()) {
    if (column.role == Role::kOldMark) continue;
    table.attributes.push_back(
        {.name = column.name, .type = column.CreatedType(), .collation = column.type.Collation()});
  }
  return {plan, std::move(table), plan.target.Sql()};
}

Target::Target(const Plan& plan, pg::Table described, std::string from)
    : table(std::move(described)),
      distribution(pg::DistributionOf(table.oid)),
      policy(plan.policy()),
      from_(std::move(from)) {
  LayOut(plan);
  ChooseUpdated(plan);
  FindTimeColumns(plan);
  enforces_key = HasKeyIndex();
  keys_are_unique = plan.KeyIsUnique();
  for (std::size_t i = 0; i < key_width; ++i) {
    if (columns[i].mapped->incoming_type.IsString() && IgnoresSpelling(columns[i]))
      keys_are_unique = false;
  }
}

void Target::LayOut(const Plan& plan) {
  // Without a key, an append knows the rows that it reads again by their content and their cursor.
  const bool needs_cursor = policy.OnlyInserts() && plan.key.empty() && plan.cursor;
  for (const Role role : {Role::kKey, Role::kConstant, Role::kValue}) {
    if (role == Role::kValue) first_value = columns.size();
    for (const MappedColumn* wanted : plan.map.WithRole(role)) {
      const pg::Attribute* found = plan.map.Match(*wanted, table);
      if (found != nullptr && !found->generated) {
        columns.push_back({*found, wanted});
      } else if (role != Role::kValue || (needs_cursor && wanted->source == plan.cursor)) {
        throw Error(sqlstate::kUndefinedColumn,
                    "target " + pg::DisplayName(table.name) + " has no writable column " +
                        core::Quoted(wanted->name),
                    "The key and the constants, or without a key the cursor, must be plain columns "
                    "of the target.");
      }
    }
  }
  key_width = plan.key.size();
  match_width = plan.key.empty() ? 0 : first_value;
  if (SourceColumns().empty()) {
    throw Error(sqlstate::kUndefinedColumn,
                "target " + pg::DisplayName(table.name) + " has none of the source's columns",
                "Columns are matched by name: rename them in a query, or let the target evolve.");
  }
}

void Target::ChooseUpdated(const Plan& plan) {
  if (policy.OnlyInserts()) return;
  const bool versions = policy.KeepsVersions();
  const Positions& listed = versions ? plan.track_columns : plan.update_columns;
  Positions& selected = versions ? tracked : updated;
  for (std::size_t i = 0; i < key_width; ++i) {
    if (!EqualMeansSame(columns[i])) selected.push_back(i);
  }
  for (std::size_t i = first_value; i < columns.size(); ++i) {
    const bool is_listed =
        std::find(listed.begin(), listed.end(), columns[i].mapped->source) != listed.end();
    if (listed.empty() || is_listed != plan.spec.invert_update_columns) {
      selected.push_back(i);
    } else if (versions) {
      updated.push_back(i);
    }
  }
}

void Target::FindTimeColumns(const Plan& plan) {
  for (const MappedColumn& wanted : plan.map.columns()) {
    if (wanted.timed_on.empty() && wanted.role != Role::kOldMark) continue;
    const pg::Attribute* found = plan.map.Match(wanted, table);
    if (found == nullptr) continue;
    if (wanted.role == Role::kEndTime) ended_at = found->name;
    if (wanted.role != Role::kOldMark) {
      time_columns.push_back({*found, &wanted});
    } else if (!found->generated && !found->not_null && found->type.Base().oid == TIMESTAMPTZOID) {
      // A row that the source has must not stay marked. So the mark becomes the layout's last
      // column, which is NULL in every incoming row.
      updated.push_back(columns.size());
      columns.push_back({*found, &wanted});
    }
  }
}

bool Target::HasKeyIndex() const {
  // An index does not reach into inheritance children.
  if (table.has_children && table.kind == RELKIND_RELATION) return false;
  const core::Names matched = NamesBetween(0, match_width);
  const std::string open_versions = policy.KeepsVersions() && ended_at ? OpenPredicate() : "";
  const std::vector<pg::UniqueKey> keys = pg::UniqueKeys(table.oid);
  return std::any_of(keys.begin(), keys.end(), [&](const pg::UniqueKey& key) {
    return key.not_null && key.predicate == open_versions &&
           std::all_of(key.columns.begin(), key.columns.end(),
                       [&](const auto& name) { return core::Contains(matched, name); });
  });
}

core::Names Target::NamesBetween(std::size_t first, std::size_t end) const {
  core::Names names;
  for (std::size_t i = first; i < end; ++i) names.push_back(columns[i].name);
  return names;
}

pg::Types Target::KeyTypes() const {
  pg::Types types = Types();
  types.resize(match_width);
  return types;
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
  for (std::size_t position = 0; position < columns.size(); ++position) {
    if (columns[position].mapped->source == source) return position;
  }
  return std::nullopt;
}

Positions Target::SourceColumns() const {
  Positions positions;
  for (const LayoutColumn& column : columns) {
    if (column.mapped->source) positions.push_back(*column.mapped->source);
  }
  return positions;
}

core::Names Target::FilledColumns() const {
  core::Names names;
  for (const LayoutColumn& column : columns) {
    if (column.mapped->source) names.push_back(column.mapped->name);
  }
  return names;
}

core::Names Target::TimedOn(job::RowEvent event) const {
  core::Names names;
  for (const LayoutColumn& column : time_columns) {
    if (column.mapped->timed_on.contains(event)) names.push_back(column.name);
  }
  return names;
}

Positions Target::WrittenColumns() const {
  if (match_width == 0) return FirstPositions(columns.size());
  std::set<std::size_t> written(updated.begin(), updated.end());
  written.insert(tracked.begin(), tracked.end());
  for (std::size_t i = 0; i < match_width; ++i) written.insert(i);
  return {written.begin(), written.end()};
}

}  // namespace tablesync::target
