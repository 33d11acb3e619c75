#include "target/evolution.h"

#include "core/user_sql.h"
#include "pg/composite.h"
#include "target/conversion.h"
#include "target/retyping.h"
#include "target/widening.h"

namespace tablesync::target {
namespace {

using core::Error;
using core::Identifier;
using core::OnSchemaChange;
using core::Quoted;
using job::MappedColumn;
using job::Role;
namespace sqlstate = core::sqlstate;

[[noreturn]] void RefuseChange(const Plan& plan, const std::string& difference) {
  throw Error(sqlstate::kTypeMismatch, "target " + pg::DisplayName(plan.target) + " " + difference,
              "Alter the target, or set on_schema_change => 'evolve'.");
}

std::optional<pg::Type> StoredType(const catalog::StoredColumn* stored,
                                   const MappedColumn& wanted) {
  if (stored == nullptr) return std::nullopt;
  if (stored->type == wanted.type.QualifiedSql()) return wanted.type;
  if (pg::Evaluate("pg_catalog.to_regtype($1)", {stored->type}).empty()) return std::nullopt;
  return pg::Type::Parse(stored->type);
}

class Planner {
 public:
  Planner(const Plan& plan, const pg::Table& table, Past past)
      : plan_(plan),
        before_(table),
        past_(std::move(past)),
        result_{.table = table},
        // Citus cannot alter this column, so each value must fit it.
        fixed_(pg::DistributionOf(table.oid).value_or(pg::Distribution()).column) {}

  Evolution Run() {
    PlanRenames();
    renamed_ = result_.table;
    PlanTransforms();
    for (const MappedColumn& wanted : plan_.map.columns()) {
      if (wanted.role == Role::kOldMark) continue;
      const pg::Attribute* present = plan_.map.Match(wanted, renamed_);
      if (present == nullptr) {
        PlanAddition(wanted);
      } else if (wanted.source && !present->generated) {
        PlanType(wanted, *present);
      } else if (!wanted.timed_on.empty() && (present->type.Base().oid != TIMESTAMPTZOID ||
                                              Widened(present->type, wanted.type))) {
        throw Error(sqlstate::kTypeMismatch,
                    "column " + Quoted(present->name) + " of the target is " + present->type.Sql(),
                    "Change its type to timestamptz.");
      }
    }
    return result_;
  }

 private:
  [[nodiscard]] std::string FormerName(const MappedColumn& wanted) const {
    if (wanted.name == plan_.spec.synced_at) return past_.shape.synced_at;
    const catalog::StoredColumn* stored =
        wanted.source ? past_.shape.From(plan_.column(*wanted.source).name) : nullptr;
    return stored == nullptr ? "" : stored->name;
  }

  // For a column that is no longer filled, and whose name another needs.
  [[nodiscard]] std::string NameAside(const std::string& name) const {
    constexpr int kLongestStem = NAMEDATALEN - 16;
    const std::string stem = pg::Clip(name, kLongestStem) + "_dropped";
    std::string aside = stem;
    for (int number = 2; job::FindColumn(before_, aside) != nullptr; ++number)
      aside = stem + std::to_string(number);
    return aside;
  }

  void PlanRenames() {
    core::Options& renames = result_.renames;
    for (const MappedColumn& wanted : plan_.map.columns()) {
      const std::string former = FormerName(wanted);
      if (!former.empty() && former != wanted.name) renames[former] = wanted.name;
    }
    if (renames.empty()) return;
    const core::Names names = before_.ColumnNames();
    for (const auto& [former, name] : core::Options(renames)) {
      if (core::Contains(past_.shape.retired, name) && core::Contains(names, former))
        renames[name] = NameAside(name);
    }
    // A column cannot take the name of one that stays. That one then gets the values.
    const auto is_taken = [&](const auto& rename) {
      const pg::Attribute* old = job::FindColumn(before_, rename.first);
      return old != nullptr && old->name != rename.second && core::Contains(names, rename.second) &&
             !renames.contains(rename.second);
    };
    for (auto taken = renames.begin();
         (taken = std::find_if(renames.begin(), renames.end(), is_taken)) != renames.end();) {
      const catalog::StoredColumn* other = past_.shape.Named(taken->second);
      // If the source has replaced the column, a history keeps the old values as versions.
      const bool is_replaced = other != nullptr && other->source.empty();
      if (!is_replaced || !plan_.policy().KeepsVersions()) result_.to_fill.push_back(taken->second);
      renames.erase(taken);
    }
    for (const auto& [former, name] : renames) {
      const pg::Attribute* old = job::FindColumn(before_, former);
      if (old == nullptr || old->name == name) continue;
      result_.table_renames[old->name] = name;
      result_.table.attributes[old - before_.attributes.data()].name = name;
    }
    past_.shape.Rename(renames);
  }

  [[nodiscard]] bool HasNewTransform(const MappedColumn& wanted) const {
    const catalog::StoredColumn* stored = past_.shape.Named(wanted.name);
    return stored != nullptr && stored->transform != wanted.TransformSql();
  }

  // The transform as SQL over the table, if that has the source's own values of all its inputs.
  [[nodiscard]] pg::Value OverStoredValues(const job::Transform& transform) const {
    core::Options inputs;
    for (const std::size_t position : transform.inputs) {
      const source::Column& input = plan_.column(position);
      const catalog::StoredColumn* stored = past_.shape.From(input.name);
      const pg::Attribute* column =
          stored == nullptr ? nullptr : job::FindColumn(renamed_, stored->name);
      if (column == nullptr || !stored->transform.empty() ||
          !AreOfOneKind(column->type.Base(), input.declared))
        return std::nullopt;
      inputs[input.name] =
          "(" + Identifier(column->name) + "::" + pg::Type{input.type.oid}.Sql() + ")";
    }
    return "(" +
           core::ReplaceColumns(transform.sql, source::NamesOf(plan_.source.columns), inputs) +
           "\n)";
  }

  // Rows that the source no longer has, and closed versions, must lose their raw values too. So a
  // column's first transform is applied to what is stored.
  void PlanTransforms() {
    for (const MappedColumn* wanted : plan_.map.WithRole(Role::kValue)) {
      const pg::Attribute* present = plan_.map.Match(*wanted, renamed_);
      if (present == nullptr || present->generated || !HasNewTransform(*wanted)) continue;
      const bool is_first = past_.shape.Named(wanted->name)->transform.empty();
      const pg::Value sql = is_first ? OverStoredValues(*wanted->transform) : std::nullopt;
      if (sql) {
        result_.transformed[present->name] = result_.values[present->name] = *sql;
        result_.transforms_in_actions |= !AreOfOneKind(present->type.Base(), wanted->type);
        continue;
      }
      if (is_first && !ReplacesAllValues(*wanted, *present) &&
          HasRows(Identifier(Unrenamed(*present).name) + " IS NOT NULL")) {
        throw Error(
            sqlstate::kWrongState,
            "the stored values of column " + Quoted(present->name) +
                " cannot be transformed, since the target lacks an input as the source has it",
            "Set that column to NULL, or drop it. The next run fills it again.");
      }
      result_.to_fill.push_back(wanted->name);
    }
    if (!result_.transforms_in_actions || past_.shares_transforms) return;
    throw Error(sqlstate::kWrongState,
                "transform would change the type of a column that other jobs fill too",
                "Give all jobs of " + pg::DisplayName(plan_.target) + " the same transform first.");
  }

  [[nodiscard]] const pg::Attribute& Unrenamed(const pg::Attribute& present) const {
    return before_.attributes[&present - renamed_.attributes.data()];
  }

  [[nodiscard]] bool HasRows(const std::string& condition) const {
    return pg::Execute("SELECT FROM " + plan_.target.Sql() + core::Where(condition) + " LIMIT 1")
               .processed > 0;
  }

  // Whether the run will leave no stored value of the column, so that none needs keeping.
  [[nodiscard]] bool ReplacesAllValues(const MappedColumn& wanted,
                                       const pg::Attribute& present) const {
    return plan_.policy().on_absent == core::OnAbsent::kDelete && !past_.is_shared &&
           plan_.constants.empty() && plan_.update_columns.empty() && !plan_.spec.start_value &&
           wanted.role == Role::kValue && !present.not_null;
  }

  void PlanAddition(const MappedColumn& wanted) {
    const OnSchemaChange rule = plan_.spec.on_schema_change;
    if (rule != OnSchemaChange::kEvolve && wanted.name != plan_.spec.synced_at) {
      if (rule == OnSchemaChange::kIgnore && wanted.role == Role::kValue) return;
      RefuseChange(plan_, "has no column " + Quoted(wanted.name));
    }
    if (wanted.role == Role::kConstant && HasRows("")) {
      throw Error(sqlstate::kWrongState,
                  "target " + pg::DisplayName(plan_.target) + " has rows, but no column " +
                      Quoted(wanted.name) + " to tell whose they are",
                  "Add and fill that column and put it in the primary key, or drop the table.");
    }
    const pg::Type type = wanted.CreatedType();
    result_.actions.push_back("ADD COLUMN " + Identifier(wanted.name) + " " + type.Sql());
    result_.added.push_back(wanted.name);
    result_.table.attributes.push_back(
        {.name = wanted.name, .type = type, .collation = type.Collation()});
    result_.values[wanted.name] = "NULL";
  }

  // `value` is SQL for the new values, or empty for the server's own cast.
  void Retype(const pg::Attribute& present, pg::Type type, const std::string& value) {
    // Without the clause, the column would go back to the default collation.
    const bool has_own_collation =
        present.collation != present.type.Collation() && OidIsValid(type.Collation());
    result_.actions.push_back(
        "ALTER COLUMN " + Identifier(present.name) + " TYPE " + type.Sql() +
        (has_own_collation
             ? " COLLATE " + std::string(pg::Call(generate_collation_name, present.collation))
             : "") +
        (value.empty() ? "" : " USING " + value));
    pg::Attribute& after = result_.table.attributes[&present - renamed_.attributes.data()];
    after.type = type;
    if (!has_own_collation) after.collation = type.Collation();
    result_.values.emplace(present.name, value.empty() ? Identifier(present.name) : value);
  }

  // Widen and Follow return why the column must keep its type, or nothing if it gets the new one.
  pg::Value Widen(const pg::Attribute& present, pg::Type wider) {
    if (const pg::Value obstacle = ObstacleToRetyping(before_, present))
      return *obstacle + " uses it";
    Retype(present, wider, "");
    return std::nullopt;
  }

  pg::Value Follow(const MappedColumn& wanted, const pg::Attribute& present) {
    const pg::Type type = wanted.CreatedType();
    if (const pg::Value obstacle = ObstacleToRetyping(before_, present))
      return *obstacle + " uses it";
    if (past_.is_shared && !IsConvertible(present.type, type)) return "other jobs fill it too";
    pg::Value value = LosslessCast(before_, Unrenamed(present), type, Identifier(present.name));
    if (!value && !ReplacesAllValues(wanted, present)) return "a stored value would be lost";
    if (!value) result_.to_fill.push_back(wanted.name);
    Retype(present, type, value.value_or("NULL"));
    return std::nullopt;
  }

  pg::Value ChooseType(const MappedColumn& wanted, const pg::Attribute& present) {
    const bool is_asked_for = HasNewTransform(wanted);
    const bool may_cut =
        plan_.spec.truncate_text && wanted.role != Role::kKey && present.type.IsString();
    if (present.name == fixed_ ||
        (plan_.spec.on_schema_change == OnSchemaChange::kIgnore && !is_asked_for))
      return std::nullopt;
    const auto wider = may_cut ? std::nullopt : Widened(present.type, wanted.type);
    const auto former = StoredType(past_.shape.Named(wanted.name), wanted);
    const bool follows =
        former && AreOfOneKind(present.type, *former) && !AreOfOneKind(present.type, wanted.type);
    if (!wider && !follows) return std::nullopt;
    if (plan_.spec.on_schema_change == OnSchemaChange::kFail && !is_asked_for) {
      RefuseChange(plan_, "has column " + Quoted(present.name) + " as " + present.type.Sql() +
                              ", and the source as " + wanted.type.Sql());
    }
    return wider ? Widen(present, *wider) : Follow(wanted, present);
  }

  void PlanType(const MappedColumn& wanted, const pg::Attribute& present) {
    const pg::Value transformed = core::Find(result_.transformed, present.name);
    if (transformed && result_.transforms_in_actions) {
      const bool is_of_kind = AreOfOneKind(present.type, wanted.type);
      Retype(present,
             is_of_kind ? Widened(present.type, wanted.type).value_or(present.type)
                        : wanted.CreatedType(),
             *transformed);
    } else if (const pg::Value obstacle = ChooseType(wanted, present)) {
      result_.put_off[wanted.name] = "column " + Quoted(present.name) + " stays " +
                                     present.type.Sql() + " instead of " + wanted.type.Sql() +
                                     ", since " + *obstacle;
      if (!IsConvertible(wanted.incoming_type, present.type)) {
        throw Error(sqlstate::kTypeMismatch,
                    result_.put_off[wanted.name] + ", and cannot take the new values",
                    ObstacleToRetyping(before_, present)
                        ? "Drop that object, run the job, and create the object again."
                        : "Change the column's type to text. Or rename it, and the next run adds a "
                          "new one.");
      }
    }
    const pg::Type type = result_.table.attributes[&present - renamed_.attributes.data()].type;
    if (!pg::HasFields(type, wanted.incoming_fields)) {
      throw Error(
          sqlstate::kTypeMismatch,
          "column " + Quoted(present.name) + " has other fields in the source than type " +
              type.Sql() + " has",
          "Change the target column's type to text, or give that type the source's fields in "
          "their order.");
    }
    CheckConvertible(present.name, wanted.incoming_type, type);
    CheckZone(wanted, type);
  }

  void CheckZone(const MappedColumn& wanted, pg::Type type) const {
    long offset = 0;
    if (!plan_.column(*wanted.source).loses_zone || wanted.transform ||
        type.Base().oid != TIMESTAMPTZOID ||
        (pg_get_timezone_offset(session_timezone, &offset) && offset == 0))
      return;
    throw Error(
        sqlstate::kTypeMismatch,
        "column " + Quoted(wanted.name) +
            " would move by the job's time_zone, since its foreign table drops the source's",
        "Declare it as timestamptz in the foreign table.");
  }

  const Plan& plan_;
  const pg::Table& before_;
  pg::Table renamed_;
  Past past_;
  Evolution result_;
  std::string fixed_;
};

}  // namespace

std::string Evolution::Describe() const {
  core::Names steps;
  for (const auto& [from, to] : table_renames)
    steps.push_back("RENAME " + Identifier(from) + " TO " + Identifier(to));
  steps.insert(steps.end(), actions.begin(), actions.end());
  return core::Join(steps);
}

Evolution PlanEvolution(const Plan& plan, const pg::Table& table, const Past& past) {
  return Planner(plan, table, past).Run();
}

Target TargetAsIfPrepared(const Plan& plan, const Past& past) {
  const pg::Table table = pg::DescribeTable(pg::RequireRelation(plan.target), AccessShareLock);
  const Evolution evolution = PlanEvolution(plan, table, past);
  if (!evolution.AltersTable() && evolution.values.empty()) return Target(plan);
  core::Names renamed =
      pg::DistributionOf(table.oid) ? core::Names() : core::Names{"tableoid", "ctid"};
  core::Names prepared = renamed;
  for (const std::string& name : table.ColumnNames()) {
    renamed.push_back(Identifier(name) + " AS " +
                      Identifier(core::Find(evolution.table_renames, name).value_or(name)));
  }
  for (const pg::Attribute& column : evolution.table.attributes) {
    const pg::Value value = core::Find(evolution.values, column.name);
    prepared.push_back((value ? "(" + *value + ")::" + column.type.Sql() + " AS " : "") +
                       Identifier(column.name));
  }
  const std::string from = "(SELECT " + core::Join(prepared) + " FROM (SELECT " +
                           core::Join(renamed) + " FROM " + table.name.Sql() + ") t)";
  for (const auto& [name, sql] : evolution.transformed) {
    try {
      pg::Execute("SELECT count(" + Identifier(name) + ") FROM " + from + " t");
    } catch (const Error& error) {
      throw WithoutStoredValue(error, plan);
    }
  }
  return {plan, evolution.table, from};
}

Error WithoutStoredValue(const Error& error, const Plan& plan) {
  const bool may_quote_value = !error.sqlstate.starts_with("4") &&
                               !error.sqlstate.starts_with("5") &&
                               error.sqlstate != sqlstate::kDependentObjects;
  if (!may_quote_value) return error;
  return {error.sqlstate,
          "the new transform fails for a row that is stored in " + pg::DisplayName(plan.target),
          "Give an expression that takes every value, and a column that can hold the result."};
}

}  // namespace tablesync::target
