#include "job/plan.h"

#include "core/auto_cursor.h"
#include "job/column_options.h"
#include "pg/expression.h"

namespace tablesync::job {
namespace {

using core::Choice;
using core::Error;
using core::JobSpec;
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
    const auto found = source::FindColumn(available, name);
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

core::Names NamesAt(const source::Columns& columns, const Positions& positions) {
  core::Names names;
  for (const std::size_t position : positions) names.push_back(columns[position].name);
  return names;
}

Positions ChooseColumns(const JobSpec& spec, const source::Columns& columns) {
  if (!spec.columns.empty()) return Locate(columns, spec.columns, "columns");
  const Positions excepted = Locate(columns, spec.except_columns, "except_columns");
  Positions chosen;
  for (std::size_t position = 0; position < columns.size(); ++position) {
    if (!Has(excepted, position)) chosen.push_back(position);
  }
  if (chosen.empty()) {
    throw Error(sqlstate::kInvalidParameter, "the job has no column to read",
                "Leave at least one column in.");
  }
  return chosen;
}

// The columns that a key or a cursor can be chosen from.
struct Candidates {
  [[nodiscard]] const source::Column& column(std::size_t position) const {
    return source.columns[position];
  }

  const JobSpec& spec;
  const source::Shape& source;
  const Positions& chosen;
  const Shaping& shaping;
};

Transform Compile(const std::string& sql, const source::Columns& columns, const Positions& chosen) {
  const pg::ScratchMemory memory;
  const pg::Expression expression(sql, source::NamesOf(columns), source::TypesOf(columns));
  for (const std::size_t input : expression.inputs()) {
    if (Has(chosen, input)) continue;
    throw Error(sqlstate::kInvalidParameter,
                "it needs column " + Quoted(columns[input].name) + ", which is left out",
                "Let the job read that column. To keep its values out, transform it too.");
  }
  return {.sql = sql, .type = expression.type(), .inputs = expression.inputs()};
}

Shaping ChooseShaping(const JobSpec& spec, const source::Columns& columns,
                      const Positions& chosen) {
  const auto locate = [&](const core::Options& object, const char* option) {
    core::Names names;
    for (const auto& [name, value] : object) names.push_back(name);
    return Locate(columns, names, option);
  };
  locate(ParseColumnObject(spec.rename, "rename"), "rename");
  Shaping shaping{.names = TargetNames(spec, source::NamesOf(columns))};
  const core::Options transforms = ParseColumnObject(spec.transform, "transform");
  auto entry = transforms.begin();
  for (const std::size_t position : locate(transforms, "transform")) {
    try {
      if (!Has(chosen, position))
        throw Error(sqlstate::kInvalidParameter, "the column is left out", "Do one or the other.");
      shaping.transforms[position] = Compile(entry++->second, columns, chosen);
    } catch (Error& error) {
      error.message =
          "invalid transform for column " + Quoted(columns[position].name) + ": " + error.message;
      if (error.hint.empty())
        error.hint = "Give one expression over the source's columns, such as md5(email).";
      error.blames_options = true;
      throw;
    }
  }
  return shaping;
}

void RefuseTransformed(const Candidates& from, const Positions& positions,
                       const std::string& argument) {
  for (const std::size_t position : positions) {
    if (!from.shaping.transforms.contains(position)) continue;
    throw core::OptionError(
        sqlstate::kInvalidParameter,
        "column " + Quoted(from.column(position).name) + " is in the " + argument +
            ", so it cannot be transformed",
        "Give the job another " + argument + ", or compute the column in a query.");
  }
}

// The columns that the user listed in `argument`, which must be among those chosen.
Positions Find(const Candidates& from, const core::Names& names, const std::string& argument) {
  Positions positions = Locate(from.source.columns, names, argument);
  for (const std::size_t position : positions) {
    if (Has(from.chosen, position)) continue;
    throw Error(
        sqlstate::kInvalidParameter,
        argument + " needs column " + Quoted(from.column(position).name) + ", which is left out",
        "Let the job read that column, or change " + argument + ".");
  }
  return positions;
}

// The source columns behind the primary key of an existing target.
core::Names KeyOfTarget(const Candidates& from, const std::vector<Constant>& constants) {
  const Oid existing = pg::FindRelation(pg::ResolveName(from.spec.target));
  if (!OidIsValid(existing)) return {};
  const std::vector<pg::UniqueKey> keys = pg::UniqueKeys(existing);
  if (keys.empty() || !keys[0].primary) return {};
  const ColumnMap map(from.source.columns, from.chosen, {}, constants, from.spec, from.shaping);
  core::Names names;
  for (const std::string& name : keys[0].columns) {
    const MappedColumn* column = map.ForTargetName(name);
    if (column == nullptr) return {};  // a surrogate key, which the source knows nothing of
    if (column->source) names.push_back(from.column(*column->source).name);
  }
  return names;
}

Positions ChooseKey(const Candidates& from, const std::vector<Constant>& constants) {
  if (from.spec.key_choice == Choice::kNone) return {};
  core::Names names = from.spec.key;
  if (names.empty()) {
    names = pg::IdentifyingKey(from.source.keys);
    const core::Names available = NamesAt(from.source.columns, from.chosen);
    const auto is_chosen = [&](const auto& name) { return core::Contains(available, name); };
    if (names.empty() || !std::all_of(names.begin(), names.end(), is_chosen))
      names = KeyOfTarget(from, constants);
  }
  Positions key = Find(from, names, "key");
  for (const std::size_t position : key) {
    const source::Column& column = from.column(position);
    if (column.type.IsSortable()) continue;
    throw Error(sqlstate::kTypeMismatch,
                "column " + Quoted(column.name) + " cannot be in a key: type " + column.type.Sql() +
                    " has no ordering",
                "Choose other key columns, or key => 'none'.");
  }
  return key;
}

std::optional<std::size_t> DetectCursor(const Candidates& from, const Positions& key) {
  if (from.spec.policy.OnlyInserts()) {
    if (key.size() == 1 && IsWholeNumber(from.column(key[0]).declared)) return key[0];
    throw Error(sqlstate::kInvalidParameter,
                "mode append cannot choose a cursor, since the key is not one integer column",
                "Name a column that grows with each new row, as in cursor => 'created_at'. With a "
                "key, the job needs no cursor.",
                "Each of start_value, comparator, lookback and max_rows asks for a cursor.");
  }
  Positions stamped;
  Positions named;
  for (const std::size_t position : from.chosen) {
    if (from.column(position).stamps_updates) stamped.push_back(position);
    if (!from.column(position).type.IsDateOrTimestamp()) continue;
    if (core::NamesRowChange(from.column(position).name)) named.push_back(position);
  }
  const Positions& best = stamped.empty() ? named : stamped;
  if (best.size() > 1) {
    throw Error(sqlstate::kInvalidParameter,
                "several columns could be the cursor: " +
                    core::FormatList(NamesAt(from.source.columns, best)),
                "Give the one that changes with every update as cursor.");
  }
  return best.empty() ? std::nullopt : std::optional(best[0]);
}

std::optional<std::size_t> ChooseCursor(const Candidates& from, const Positions& key) {
  std::optional<std::size_t> cursor;
  if (from.spec.cursor_choice == Choice::kNamed)
    cursor = Find(from, {from.spec.cursor}, "cursor")[0];
  if (from.spec.cursor_choice == Choice::kAuto) cursor = DetectCursor(from, key);
  if (cursor && (!from.column(*cursor).type.IsSortable() || from.column(*cursor).names_objects)) {
    throw Error(sqlstate::kTypeMismatch,
                "column " + Quoted(from.column(*cursor).name) +
                    " cannot be a cursor: its type has no usable ordering",
                "Choose a number, a date or a timestamp.");
  }
  return cursor;
}

Positions FindOutsideKey(const Candidates& from, const Positions& key, const core::Names& names,
                         const std::string& argument) {
  Positions positions = Find(from, names, argument);
  for (const std::size_t position : positions) {
    if (!Has(key, position)) continue;
    throw Error(sqlstate::kInvalidParameter,
                argument + " names the key column " + Quoted(from.column(position).name),
                "A key identifies the row and never changes: list only other columns.");
  }
  return positions;
}

void CheckInstances(const JobSpec& spec, const source::Shape& source, bool has_instances) {
  if (has_instances && spec.cleanup != core::Cleanup::kDelete) {
    throw Error(sqlstate::kInvalidParameter, "a job with instances can only clean up with delete",
                "Leave cleanup out: truncate and drop would remove the other instances.");
  }
  if (source.uses_instance == has_instances) return;
  throw Error(sqlstate::kInvalidParameter,
              has_instances ? "a job in a group with a root needs {INSTANCE}"
                            : "{INSTANCE} needs a group with a root",
              has_instances
                  ? "Put it in the filter or query, as in 'customer_id = {INSTANCE}'."
                  : "Make one with sync_create_group(..., root => 'job'), and give job_group.");
}

}  // namespace

Plan MakePlan(const core::Options& options, source::Shape source, const pg::Value& instance,
              const Hindsight& hindsight) {
  core::Options present = options;
  ForgetColumns(hindsight.gone, present);
  JobSpec spec(present);
  core::QualifiedName target = pg::ResolveName(spec.target);
  std::vector<Constant> constants = ParseConstants(spec.constants);
  if (instance)
    constants.push_back({.name = core::kInstanceColumn, .type = {TEXTOID}, .text = *instance});
  spec.uses_increment = source.uses_increment;

  const Positions chosen = ChooseColumns(spec, source.columns);
  Shaping shaping = ChooseShaping(spec, source.columns, chosen);
  for (const auto& [name, target_name] : hindsight.pinned) shaping.names[name] = target_name;
  const Candidates from{.spec = spec, .source = source, .chosen = chosen, .shaping = shaping};
  const Positions key = ChooseKey(from, constants);
  const std::optional<std::size_t> cursor = ChooseCursor(from, key);
  RefuseTransformed(from, key, "key");
  if (cursor) RefuseTransformed(from, {*cursor}, "cursor");
  const core::Names key_names = NamesAt(source.columns, key);
  const bool key_may_repeat = hindsight.detects_key && !key.empty() &&
                              !source.IsUnique(key_names) &&
                              (hindsight.had_key || source.HasKeyWithin(key_names));
  // A window would show only one of two rows with a key, and that would overwrite the other.
  if (key_may_repeat && cursor && !source.HasKeyWithin(key_names)) {
    throw Error(
        sqlstate::kWrongState,
        "the source no longer has the key (" + core::FormatList(key_names) + ")",
        "Give it a primary key again. If those columns or others still identify a row, give "
        "them to sync_alter_job as key.");
  }
  spec.CheckAgainstSource(!key.empty(), cursor.has_value());
  CheckInstances(spec, source, instance.has_value());
  const Positions updated = FindOutsideKey(from, key, spec.update_columns, "update_columns");
  const Positions tracked = FindOutsideKey(from, key, spec.track_columns, "track_columns");
  ColumnMap map(source.columns, chosen, key, constants, spec, shaping);
  return {.spec = std::move(spec),
          .target = std::move(target),
          .source = std::move(source),
          .chosen = chosen,
          .key = key,
          .cursor = cursor,
          .update_columns = updated,
          .track_columns = tracked,
          .constants = std::move(constants),
          .map = std::move(map),
          .key_may_repeat = key_may_repeat,
          .pinned = hindsight.pinned};
}

core::Names UsableSourceKey(const core::Options& options, const source::Shape& source) {
  const core::Names all = source::NamesOf(source.columns);
  const auto names = [&](const char* option, const std::string& name) {
    return core::Contains(ColumnsNamedIn(options, option, all), name);
  };
  const core::Names key = pg::IdentifyingKey(source.keys);
  const bool is_usable = std::all_of(key.begin(), key.end(), [&](const std::string& name) {
    return (!options.contains("columns") || names("columns", name)) &&
           !names("except_columns", name) && !names("transform", name);
  });
  return is_usable ? key : core::Names();
}

core::Names Plan::Names(const Positions& positions) const {
  return NamesAt(source.columns, positions);
}

bool Plan::KeyIsUnique() const {
  // Replacing characters can make two keys equal.
  const bool may_merge =
      spec.invalid_char && std::any_of(key.begin(), key.end(), [&](auto position) {
        return column(position).type.IsString();
      });
  return !may_merge && source.IsUnique(Names(key));
}

bool Plan::CursorIsUnique() const {
  return key == Positions{*cursor} || source.IsUnique({column(*cursor).name});
}

bool Plan::CursorIsArithmetic() const {
  const pg::Type type = column(*cursor).type;
  return (type.IsNumber() || type.IsDateOrTimestamp()) && !column(*cursor).sorts_otherwise;
}

}  // namespace tablesync::job
