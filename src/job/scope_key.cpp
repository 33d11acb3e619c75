#include "job/scope_key.h"

#include "job/column_map.h"
#include "job/job.h"
#include "pg/session.h"

namespace tablesync::job {
namespace {

// A constant that does not parse is left for its own job's runs to report.
bool Parses(pg::Type type, const std::string& text) {
  return !pg::TrySubtransaction(
      [&] { static_cast<void>(type.FromText(text)); },
      [](const core::Error& error) { return error.sqlstate.starts_with("22"); });
}

// Parsing such a value runs the domain's constraints.
bool MayHoldDomain(Oid type) {
  while (OidIsValid(type)) {
    const char kind = pg::Call(get_typtype, type);
    if (kind == TYPTYPE_DOMAIN || kind == TYPTYPE_COMPOSITE) return true;
    type = pg::Call(kind == TYPTYPE_MULTIRANGE ? get_multirange_range
                    : kind == TYPTYPE_RANGE    ? get_range_subtype
                                               : get_element_type,
                    type);
  }
  return false;
}

// As the column that a run will create compares it.
std::string WithoutTrailingZeros(const Constant& constant) {
  std::string text = constant.text;
  if (constant.type.oid != NUMERICOID || text.find('.') == std::string::npos) return text;
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace

ScopeKey::ScopeKey(const catalog::Definition& job) : target_(job.target()) {
  const std::vector<Constant> constants = ParseConstants(job.Option("constants"));
  if (constants.empty()) return;
  const pg::Settings settings(FixedSettings(job));
  // The scheduler comes here too, so this neither waits for a lock nor runs a user's code.
  const pg::Table table = pg::PeekAtColumns(pg::FindRelation(pg::ResolveName(target_)));
  for (const Constant& constant : constants) {
    const pg::Attribute* column = FindColumn(table, constant.name);
    const pg::Type type{column == nullptr ? InvalidOid : column->type.Base().oid};
    if (column != nullptr && type.IsSortable() && !MayHoldDomain(type.oid) &&
        (type.IsString() || Parses(type, constant.text))) {
      values_.push_back(
          {.type = type, .collation = column->collation, .datum = type.FromText(constant.text)});
    } else {
      const pg::Type text{TEXTOID};
      values_.push_back({.type = text,
                         .collation = C_COLLATION_OID,
                         .datum = text.FromText(WithoutTrailingZeros(constant))});
    }
  }
}

int ScopeKey::Compare(const ScopeKey& other) const {
  if (target_ != other.target_) return target_.compare(other.target_);
  if (values_.size() != other.values_.size()) return values_.size() < other.values_.size() ? -1 : 1;
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const Value& ours = values_[i];
    const Value& theirs = other.values_[i];
    if (ours.type != theirs.type) return ours.type.oid < theirs.type.oid ? -1 : 1;
    const int order = pg::Ordering(ours.type, ours.collation).Compare(ours.datum, theirs.datum);
    if (order != 0) return order;
  }
  return 0;
}

catalog::Definitions JobsSharingRows(const catalog::Definition& job) {
  catalog::Definitions others = catalog::JobsOfTarget(job.target());
  std::erase_if(others, [&](const auto& other) { return other.name == job.name; });
  if (others.empty()) return others;
  const ScopeKey ours(job);
  std::erase_if(others, [&](const auto& other) { return ScopeKey(other) != ours; });
  return others;
}

bool AgreeIn(const catalog::Definition& left, const catalog::Definition& right,
             std::initializer_list<const char*> options) {
  return std::all_of(options.begin(), options.end(),
                     [&](const char* name) { return left.Option(name) == right.Option(name); });
}

bool ReadSameRows(const catalog::Definition& left, const catalog::Definition& right) {
  // The same query may find other tables.
  const bool finds_same_names =
      left.search_path == right.search_path || !left.Option("query") || left.Option("server");
  return finds_same_names && AgreeIn(left, right, {"source", "query", "server", "filter"});
}

}  // namespace tablesync::job
