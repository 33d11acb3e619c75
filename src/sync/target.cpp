#include "sync/target.h"

#include <numeric>

namespace tablesync::sync {

using core::Error;
using core::Identifier;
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

core::Names StoredColumns(const Positions& positions) {
  core::Names values;
  for (const std::size_t position : positions) values.push_back(Stored(position));
  return values;
}

std::string RowText(const core::Names& values) { return "ROW(" + core::Join(values) + ")::text"; }

std::string NumberedCopies(const core::Names& values) {
  return RowText(values) + " AS _sync_content, row_number() OVER (PARTITION BY " + RowText(values) +
         ") AS _sync_copy";
}

Target::Target(const Plan& plan)
    : table(pg::DescribeTable(pg::RequireRelation(plan.target), AccessShareLock)),
      distribution(pg::DistributionOf(table.oid)) {
  LayOut(plan);
  ChooseUpdated(plan);
  FindPlacing();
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
  }

  keys_are_unique = plan.KeyIsUnique();
  for (std::size_t i = 0; i < plan.key.size(); ++i) {
    keys_are_unique = keys_are_unique &&
                      !(plan.column(plan.key[i]).type.IsString() && IgnoresSpelling(columns[i]));
  }

  core::Names matched;
  for (std::size_t i = 0; i < match_width; ++i) matched.push_back(columns[i].name);
  const bool has_heirs = table.has_children && table.kind == RELKIND_RELATION;
  for (const pg::UniqueKey& key : pg::UniqueKeys(table.oid)) {
    enforces_key |= key.not_null && key.partial == is_history && !has_heirs &&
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

void Target::FindPlacing() {
  core::Names names;
  if (table.kind == RELKIND_PARTITIONED_TABLE) names = pg::ForeignPartitionKey(table.oid);
  if (distribution) names.push_back(distribution->column);
  std::copy_if(updated.begin(), updated.end(), std::back_inserter(placing),
               [&](std::size_t position) { return core::Contains(names, columns[position].name); });
}

pg::Types Target::Types() const {
  pg::Types types;
  for (const pg::Attribute& column : columns) types.push_back(column.type);
  return types;
}

std::string Target::Column(std::size_t position) const {
  return "t." + Identifier(columns[position].name);
}

core::Names Target::Columns(const Positions& positions) const {
  core::Names values;
  for (const std::size_t position : positions) values.push_back(Column(position));
  return values;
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

std::string Target::InScope() const { return core::AllOf(scope_); }

std::string Target::IsOpen() const {
  return ended_at ? "t." + Identifier(*ended_at) + " IS NULL" : "";
}

std::string Target::Live() const { return core::AllOf({InScope(), IsOpen()}); }

// Constants are joined, not given as literals: for a value that its statistics do not know yet,
// the planner expects one row, and would scan the store once for each.
std::string Target::KeysMatch() const {
  core::Names terms;
  for (std::size_t i = 0; i < match_width; ++i) {
    terms.push_back(Column(i) + " " + columns[i].type.EqualsSql() + " s." + pg::StoreColumn(i));
  }
  return core::AllOf(terms);
}

std::string Target::StoredKeysMatch() const {
  core::Names terms;
  for (std::size_t i = 0; i < match_width; ++i) {
    const Oid collation = columns[i].collation;
    terms.push_back("o." + pg::StoreColumn(i) + " " + columns[i].type.EqualsSql() + " s." +
                    pg::StoreColumn(i));
    if (OidIsValid(collation)) {
      terms.back().append(" COLLATE ").append(pg::Call(generate_collation_name, collation));
    }
  }
  return core::AllOf(terms);
}

// By stored image, which works for every type and tells 1.0 from 1.00.
std::string Target::Differs(const Positions& positions) const {
  if (positions.empty()) return "false";
  return "pg_catalog.record_image_ne(ROW(" + core::Join(Columns(positions)) + "), ROW(" +
         core::Join(StoredColumns(positions)) + "))";
}

std::string Target::Lacks(const std::string& condition) const {
  if (!distribution) return "NOT EXISTS (SELECT FROM " + Sql() + " WHERE " + condition + ")";
  // A shard can only tell which rows it has. OFFSET makes Citus collect those first.
  return "NOT EXISTS (SELECT FROM (SELECT " +
         core::Join(StoredColumns(FirstPositions(match_width))) + " FROM " + Sql() +
         ", _sync_rows s WHERE " + condition + " OFFSET 0) o WHERE " + StoredKeysMatch() + ")";
}

std::string Target::Same(const Positions& positions) const {
  Positions hashed = positions;
  std::erase_if(hashed, [&](std::size_t position) {
    const pg::Attribute& column = columns[position];
    return !column.type.IsHashable() || column.collation != column.type.Collation();
  });
  const auto hash = [](const core::Names& values) {
    return "pg_catalog.hash_record(ROW(" + core::Join(values) + "))";
  };
  // Without an equality, a join would try each pair of rows.
  return hash(Columns(hashed)) + " = " + hash(StoredColumns(hashed)) + " AND NOT " +
         Differs(positions);
}

std::string Target::IsAbsentRow(const pg::RowStore& absent) const {
  if (FindsRowsByContent()) return core::AllOf({Same(FirstPositions(columns.size())), IsOpen()});
  if (absent.types().size() == match_width) return core::AllOf({KeysMatch(), IsOpen()});
  return "t.tableoid = " + Stored(match_width) + " AND t.ctid = " + Stored(match_width + 1);
}

pg::Result Target::Execute(const std::string& sql, const pg::RowStore& rows) const {
  if (!distribution) return pg::Execute(sql, {}, {{"_sync_rows", &rows}});
  return pg::Execute(pg::LentRows(rows).Into(sql, "_sync_rows"));
}

void Target::ForEach(const std::string& sql, const pg::RowStore& rows,
                     const std::function<void(const pg::Row&)>& visit) const {
  std::optional<pg::LentRows> lent;
  const pg::Stream found = distribution ? pg::Select(lent.emplace(rows).Into(sql, "_sync_rows"))
                                        : pg::Select(sql, {{"_sync_rows", &rows}});
  while (const pg::Row* row = found->Next()) visit(*row);
}

bool Target::HasRows() const {
  return pg::Execute("SELECT FROM " + Sql() + core::Where(InScope()) + " LIMIT 1").processed > 0;
}

int64 Target::CountLive() const {
  return pg::Execute("SELECT count(*) FROM " + Sql() + core::Where(Live())).Number();
}

}  // namespace tablesync::sync
