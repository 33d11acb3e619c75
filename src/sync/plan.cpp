#include "sync/plan.h"

#include "catalog/managed.h"
#include "core/auto_cursor.h"
#include "pg/citus.h"

namespace tablesync::sync {
namespace {

using core::Choice;
using core::Error;
using core::Mode;
using core::Quoted;
namespace sqlstate = core::sqlstate;

bool Has(const Positions& positions, std::size_t position) {
  return std::find(positions.begin(), positions.end(), position) != positions.end();
}

// MySQL's bigint unsigned is a numeric without decimals here.
bool IsWholeNumber(pg::Type type) {
  return type.IsInteger() || (type.oid == NUMERICOID && type.Sql().ends_with(",0)"));
}

Positions Locate(const source::Columns& columns, const core::Names& names,
                 const std::string& argument) {
  const core::Names available = source::NamesOf(columns);
  Positions positions;
  for (const std::string& name : names) {
    const auto found = core::FindName(available, name);
    if (!found) {
      throw Error(sqlstate::kUndefinedColumn,
                  "the source has no column " + Quoted(name) + ", which " + argument + " names",
                  "Change " + argument + "; for an existing job, with sync_alter_job.",
                  "Its columns are: " + core::FormatList(available) + ".");
    }
    if (Has(positions, *found)) {
      throw Error(sqlstate::kDuplicateColumn, argument + " names " + Quoted(name) + " twice",
                  "Name each column once.");
    }
    positions.push_back(*found);
  }
  return positions;
}

}  // namespace

std::vector<Constant> ParseConstants(const pg::Value& json) {
  std::vector<Constant> constants;
  if (!json) return constants;
  const auto refusal = [] {
    return Error(sqlstate::kInvalidParameter, "constants must be an object of plain values",
                 R"(Write it as '{"region": "eu"}', with strings, numbers or booleans.)");
  };
  if (!json->starts_with("{\"")) throw refusal();
  for (const pg::Values& row : catalog::Query(R"(
      SELECT key, jsonb_typeof(value), value #>> '{}' FROM jsonb_each($1::jsonb)
      ORDER BY key COLLATE "C")",
                                              {json})
                                   .rows) {
    pg::CheckNameLength(*row[0], "column name");
    pg::Type type{TEXTOID};
    if (row[1] == "number") {
      constexpr std::size_t kDigitsInBigint = 18;
      const bool is_integer =
          row[2]->find('.') == std::string::npos && row[2]->size() <= kDigitsInBigint;
      type.oid = is_integer ? INT8OID : NUMERICOID;
    } else if (row[1] == "boolean") {
      type.oid = BOOLOID;
    } else if (row[1] != "string") {
      throw refusal();
    }
    constants.push_back({*row[0], type, *row[2]});
  }
  return constants;
}

core::Options PinnedSettings(const catalog::Definition& job) {
  core::Options settings{
      {"search_path",
       "pg_catalog, " + job.search_path + (job.search_path.empty() ? "" : ", ") + "pg_temp"},
      {"TimeZone", job.Option("time_zone").value_or("UTC")},
      {"DateStyle", "ISO, MDY"},
      {"IntervalStyle", "postgres"},
      {"extra_float_digits", "3"},
      {"bytea_output", "hex"},
      {"standard_conforming_strings", "on"},
      {"array_nulls", "on"},
      {"xmloption", "content"},
      {"row_security", "on"},
      {"synchronize_seqscans", "off"},  // a comparison is fastest in the order of storage
      {"jit", "off"}};
  // A stored amount of money has the decimals of this locale, so a caller's SET must not count.
  const std::string monetary = pg::Call(GetConfigOptionResetString, "lc_monetary");
  if (monetary != pg::Call(GetConfigOption, "lc_monetary", false, false))
    settings["lc_monetary"] = monetary;
  settings.merge(pg::CitusSettings());
  return settings;
}

Plan::Plan(const core::Options& options, source::Reader& connected, const PlanRequest& request)
    : spec(options),
      target(pg::ResolveName(spec.target)),
      reader(connected),
      constants(ParseConstants(spec.constants)) {
  reader.Describe(
      [&](const auto& table) { return request.follows_source && catalog::IsManaged(table); });
  if (request.has_instances) {
    constants.push_back({core::kInstanceColumn, {TEXTOID}, request.instance.value_or("")});
    if (spec.cleanup != core::Cleanup::kDelete) {
      throw Error(sqlstate::kInvalidParameter, "a job with instances can only clean up with delete",
                  "Leave cleanup out: truncate and drop would remove the other instances.");
    }
  }
  spec.uses_increment = reader.Uses(core::Placeholder::kIncrementValue);
  ChooseColumns();
  ChooseKey();
  ChooseCursor();
  CheckConsistency(request);
}

core::Names Plan::Names(const Positions& positions) const {
  core::Names names;
  for (const std::size_t position : positions) names.push_back(column(position).name);
  return names;
}

Positions Plan::Find(const core::Names& names, const std::string& argument) const {
  Positions positions = Locate(reader.columns(), names, argument);
  for (const std::size_t position : positions) {
    if (Has(chosen, position)) continue;
    throw Error(sqlstate::kInvalidParameter,
                argument + " needs column " + Quoted(column(position).name) + ", which is left out",
                "Let the job read that column, or change " + argument + ".");
  }
  return positions;
}

void Plan::ChooseColumns() {
  if (!spec.columns.empty()) {
    chosen = Locate(reader.columns(), spec.columns, "columns");
    return;
  }
  // A left-out column that is gone is an error too: it may be back under another name.
  const Positions excepted = Locate(reader.columns(), spec.except_columns, "except_columns");
  for (std::size_t position = 0; position < reader.columns().size(); ++position) {
    if (!Has(excepted, position)) chosen.push_back(position);
  }
  if (chosen.empty()) {
    throw Error(sqlstate::kInvalidParameter, "the job has no column to read",
                "Leave at least one column in.");
  }
}

core::Names Plan::TargetKey() const {
  const Oid existing = pg::FindRelation(target);
  if (!OidIsValid(existing)) return {};
  const std::vector<pg::UniqueKey> keys = pg::UniqueKeys(existing);
  if (keys.empty() || !keys[0].primary) return {};
  core::Names ours;
  if (spec.mode == Mode::kHistory) ours = spec.period_columns;
  for (const Constant& constant : constants) ours.push_back(constant.name);
  core::Names names;
  for (const std::string& name : keys[0].columns) {
    if (core::FindName(ours, name)) continue;
    if (!core::FindName(Names(chosen), name)) return {};  // the target's own surrogate
    names.push_back(name);
  }
  return names;
}

void Plan::ChooseKey() {
  if (spec.key_choice == Choice::kNone) return;
  core::Names names = spec.key;
  if (names.empty()) {
    names = reader.DetectKey();
    const core::Names available = Names(chosen);
    const auto is_chosen = [&](const auto& name) { return core::Contains(available, name); };
    if (names.empty() || !std::all_of(names.begin(), names.end(), is_chosen)) names = TargetKey();
  }
  key = Find(names, "key");
  for (const std::size_t position : key) {
    if (column(position).type.IsSortable()) continue;
    throw Error(sqlstate::kTypeMismatch,
                "column " + Quoted(column(position).name) + " cannot be in a key: type " +
                    column(position).type.Sql() + " has no ordering",
                "Choose other key columns, or key => 'none'.");
  }
}

std::optional<std::size_t> Plan::DetectCursor() const {
  if (spec.mode == Mode::kAppend) {
    if (key.size() == 1 && IsWholeNumber(column(key[0]).declared)) return key[0];
    throw Error(sqlstate::kInvalidParameter,
                "mode append cannot choose a cursor, since the key is not one integer column",
                "Name a column that grows with each new row, as in cursor => 'created_at'. With a "
                "key, the job needs no cursor.",
                "Each of start_value, comparator, lookback and max_rows asks for a cursor.");
  }
  Positions stamped;
  Positions named;
  for (const std::size_t position : chosen) {
    if (!column(position).type.IsDateOrTimestamp()) continue;
    if (column(position).stamps_updates) stamped.push_back(position);
    if (core::NamesRowChange(column(position).name)) named.push_back(position);
  }
  const Positions& candidates = stamped.empty() ? named : stamped;
  if (candidates.size() > 1) {
    throw Error(sqlstate::kInvalidParameter,
                "several columns could be the cursor: " + core::FormatList(Names(candidates)),
                "Give the one that changes with every update as cursor.");
  }
  return candidates.empty() ? std::nullopt : std::optional(candidates[0]);
}

void Plan::ChooseCursor() {
  if (spec.cursor_choice == Choice::kNamed) cursor = Find({spec.cursor}, "cursor")[0];
  if (spec.cursor_choice == Choice::kAuto) cursor = DetectCursor();
  if (cursor && (!column(*cursor).type.IsSortable() || column(*cursor).names_objects)) {
    throw Error(sqlstate::kTypeMismatch,
                "column " + Quoted(column(*cursor).name) +
                    " cannot be a cursor: its type has no usable ordering",
                "Choose a number, a date or a timestamp.");
  }
}

void Plan::CheckConsistency(const PlanRequest& request) const {
  spec.CheckAgainstSource(!key.empty(), cursor.has_value());
  if (reader.Uses(core::Placeholder::kInstance) != request.has_instances) {
    throw Error(sqlstate::kInvalidParameter,
                request.has_instances ? "a job in a group with a root needs {INSTANCE}"
                                      : "{INSTANCE} needs a group with a root",
                request.has_instances
                    ? "Put it in the filter or query, as in 'customer_id = {INSTANCE}'."
                    : "Make one with sync_create_group(..., root => 'job'), and give job_group.");
  }
  for (const auto& [argument, names] : {std::pair("update_columns", &spec.update_columns),
                                        std::pair("track_columns", &spec.track_columns)}) {
    for (const std::size_t position : Find(*names, argument)) {
      if (!Has(key, position)) continue;
      throw Error(sqlstate::kInvalidParameter,
                  std::string(argument) + " names the key column " + Quoted(column(position).name),
                  "A key identifies the row and never changes: list only other columns.");
    }
  }
  core::Names added;
  for (const Constant& constant : constants) added.push_back(constant.name);
  if (spec.on_delete == core::OnDelete::kMark) added.emplace_back(core::kDeletedAtColumn);
  if (spec.mode == Mode::kHistory) {
    added.insert(added.end(), spec.period_columns.begin(), spec.period_columns.end());
  }
  core::Names taken = Names(chosen);
  if (taken.size() + added.size() > MaxHeapAttributeNumber) {
    throw Error(sqlstate::kTooManyColumns,
                "the target would have " + std::to_string(taken.size() + added.size()) + " columns",
                "A table can have " + std::to_string(MaxHeapAttributeNumber) + ": leave some out.");
  }
  for (const std::string& name : added) {
    pg::CheckNameLength(name, "column name");
    if (core::FindName(taken, name)) {
      throw Error(sqlstate::kDuplicateColumn,
                  "the job adds a column " + Quoted(name) + ", and already has one of that name",
                  "Choose another name, or leave the source's column out with except_columns.");
    }
    taken.push_back(name);
  }
}

bool Plan::KeyIsUnique() const {
  // Replacing characters can make two keys equal.
  const bool may_merge =
      spec.invalid_char && std::any_of(key.begin(), key.end(), [&](auto position) {
        return column(position).type.IsString();
      });
  return !may_merge && reader.IsUnique(Names(key));
}

bool Plan::CursorIsUnique() const {
  return key == Positions{*cursor} || reader.IsUnique({column(*cursor).name});
}

bool Plan::CursorIsArithmetic() const {
  const pg::Type type = column(*cursor).type;
  return (type.IsNumber() || type.IsDateOrTimestamp()) && !column(*cursor).sorts_otherwise;
}

}  // namespace tablesync::sync
