#include "wrapper/conditions.h"

namespace tablesync::wrapper {
namespace {

constexpr int kLongestList = 1000;

Expr* WithoutRelabel(void* expression) {
  return IsA(expression, RelabelType) ? castNode(RelabelType, expression)->arg
                                      : static_cast<Expr*>(expression);
}

bool IsColumnOf(Expr* expression, Index table) {
  if (!IsA(expression, Var)) return false;
  const Var* column = castNode(Var, expression);
  return static_cast<Index>(column->varno) == table && column->varlevelsup == 0 &&
         column->varattno > 0;
}

bool IsKnownAtStart(Expr* expression) {
  auto* node = reinterpret_cast<Node*>(expression);
  return !contain_var_clause(node) && !contain_volatile_functions(node) && !contain_subplans(node);
}

bool IsText(Oid type) { return type == TEXTOID || type == VARCHAROID; }

bool IsExactNumber(pg::Type type) { return type.IsInteger() || type.oid == NUMERICOID; }

// A source may round a number that its column's type cannot hold.
bool FitsNumber(pg::Type type, const std::string& text) {
  if (text.find_first_not_of("-.0123456789") != std::string::npos) return false;
  const std::size_t point = std::min(text.find('.'), text.size());
  const auto whole = static_cast<int>(point - text.find_first_not_of('-'));
  const auto decimals = static_cast<int>(text.size() - std::min(point + 1, text.size()));
  if (type.IsInteger()) return decimals == 0 && whole <= std::numeric_limits<int64>::digits10 + 1;
  if (type.typmod < 0) return false;
  const int precision = (type.typmod - VARHDRSZ) >> 16;
  const int scale = (type.typmod - VARHDRSZ) & 0xffff;
  return decimals <= scale && whole <= precision - scale;
}

bool IsOrdinary(pg::Type type, const std::string& text) {
  if (IsExactNumber(type)) return FitsNumber(type, text);
  if (type.IsDateOrTimestamp())
    return text.find('-') == 4 && text > "1000" && text < "9999" && !text.ends_with("BC");
  // The column's character set may lack any others.
  return std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; });
}

bool IsComparable(pg::Type remote, pg::Type declared, Oid value, bool is_equality) {
  if (IsExactNumber(remote)) return IsExactNumber(declared) && IsExactNumber({value});
  if (IsText(remote.oid)) return is_equality && IsText(declared.oid) && IsText(value);
  return declared.oid == remote.oid && value == remote.oid &&
         (remote.IsDateOrTimestamp() || (is_equality && remote.oid == UUIDOID));
}

core::Names TextsOf(pg::Type type, Datum value, bool is_list) {
  if (!is_list) return {type.ToText(value)};
  core::Names texts;
  ArrayIterator elements =
      pg::Guard([&] { return array_create_iterator(DatumGetArrayTypeP(value), 0, nullptr); });
  for (bool is_null = false; pg::Call(array_iterate, elements, &value, &is_null);) {
    if (texts.size() == kLongestList) return {};
    if (!is_null) texts.push_back(type.ToText(value));
  }
  return texts;
}

}  // namespace

Expr* AsComparison(Expr* clause, Index table, Comparison& comparison) {
  comparison.is_list = IsA(clause, ScalarArrayOpExpr);
  if (comparison.is_list ? !castNode(ScalarArrayOpExpr, clause)->useOr : !IsA(clause, OpExpr))
    return nullptr;
  List* sides = comparison.is_list ? castNode(ScalarArrayOpExpr, clause)->args
                                   : castNode(OpExpr, clause)->args;
  Oid sign = comparison.is_list ? castNode(ScalarArrayOpExpr, clause)->opno
                                : castNode(OpExpr, clause)->opno;
  if (list_length(sides) != 2) return nullptr;
  const bool is_swapped =
      !comparison.is_list && !IsColumnOf(WithoutRelabel(linitial(sides)), table);
  Expr* column = WithoutRelabel(list_nth(sides, is_swapped ? 1 : 0));
  auto* value = static_cast<Expr*>(list_nth(sides, is_swapped ? 0 : 1));
  if (!IsColumnOf(column, table) || !IsKnownAtStart(value)) return nullptr;
  if (is_swapped) sign = get_commutator(sign);

  // Any other collation takes texts for equal that the source may tell apart.
  const Oid collation = exprInputCollation(reinterpret_cast<Node*>(clause));
  if (OidIsValid(collation) && !get_collation_isdeterministic(collation)) return nullptr;
  const Oid family =
      lookup_type_cache(getBaseType(castNode(Var, column)->vartype), TYPECACHE_BTREE_OPFAMILY)
          ->btree_opf;
  comparison.column = castNode(Var, column)->varattno;
  comparison.strategy = get_op_opfamily_strategy(sign, family);
  const bool is_usable = comparison.is_list ? comparison.strategy == BTEqualStrategyNumber
                                            : comparison.strategy != InvalidStrategy;
  return is_usable ? value : nullptr;
}

std::string RemoteCondition(const source::RemoteConnection& connection,
                            const source::Column& column, pg::Type declared,
                            const Comparison& comparison, Oid value_type, Datum value) {
  const pg::Type type =
      pg::Type{comparison.is_list ? pg::Call(get_base_element_type, value_type) : value_type}
          .Base();
  const int strategy = comparison.strategy;
  if (!IsComparable(column.type, declared.Base(), type.oid, strategy == BTEqualStrategyNumber))
    return "";
  std::vector<core::Spans> values;
  for (const std::string& text : TextsOf(type, value, comparison.is_list)) {
    if (!IsOrdinary(column.type, text) || !connection.ComparesAlike(column, text)) return "";
    values.push_back({connection.Literals(column, text)});
  }
  if (values.empty()) return "";
  if (strategy == BTEqualStrategyNumber) return core::Among({connection.Compared(column)}, values);
  return core::Beyond(
      {connection.Compared(column)}, values.front(),
      strategy > BTEqualStrategyNumber ? core::Side::kAbove : core::Side::kBelow,
      strategy == BTLessEqualStrategyNumber || strategy == BTGreaterEqualStrategyNumber);
}

}  // namespace tablesync::wrapper
