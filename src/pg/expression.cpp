#include "pg/expression.h"

namespace tablesync::pg {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

Node* ParseOne(const std::string& sql) {
  const List* parsed = Call(raw_parser, sql.c_str(), RAW_PARSE_PLPGSQL_EXPR);
  const auto* select = castNode(SelectStmt, linitial_node(RawStmt, parsed)->stmt);
  const bool has_clauses = select->distinctClause != NIL || select->fromClause != NIL ||
                           select->whereClause != nullptr || select->groupClause != NIL ||
                           select->havingClause != nullptr || select->windowClause != NIL ||
                           select->sortClause != NIL || select->limitCount != nullptr ||
                           select->limitOffset != nullptr || select->lockingClause != NIL;
  if (has_clauses || list_length(select->targetList) != 1 ||
      linitial_node(ResTarget, select->targetList)->name != nullptr) {
    throw Error(sqlstate::kSyntaxError, "it is not one expression");
  }
  return linitial_node(ResTarget, select->targetList)->val;
}

}  // namespace

Expression::Expression(const std::string& sql, const core::Names& names, const Types& types)
    : names_(names), types_(types) {
  Node* raw = ParseOne(sql);
  Node* expression = Guard([&] {
    ParseState* parse = make_parsestate(nullptr);
    parse->p_pre_columnref_hook = ResolveColumn;
    parse->p_ref_hook_state = this;
    Node* node = transformExpr(parse, raw, EXPR_KIND_ALTER_COL_TRANSFORM);
    if (exprType(node) == UNKNOWNOID)
      node = coerce_to_specific_type(parse, node, TEXTOID, "transform");
    assign_expr_collations(parse, node);
    return node;
  });
  type_ = Type{Call(exprType, expression), Call(exprTypmod, expression)}.Base();
  if (type_.Category() == TYPCATEGORY_PSEUDOTYPE) {
    throw Error(sqlstate::kTypeMismatch, "no column can have its type " + type_.Sql());
  }
  Expr* planned = Call(expression_planner, reinterpret_cast<Expr*>(expression));
  if (Call(contain_mutable_functions, reinterpret_cast<Node*>(planned))) {
    throw Error(sqlstate::kInvalidParameter, "it is not immutable",
                "A run skips unchanged rows, so a row must always give the same result. Use || for "
                "concat, synced_at for the time, or else a query.");
  }
  is_varlena_ = Call(get_typlen, type_.oid) == -1;
  state_ = Call(ExecInitExpr, planned, nullptr);
  context_ = Call(CreateStandaloneExprContext);
  context_->ecxt_param_list_info = Call(makeParamList, static_cast<int>(inputs_.size()));
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    context_->ecxt_param_list_info->params[i] = {.ptype = types_[inputs_[i]].oid};
  }
}

Node* Expression::ResolveColumn(ParseState* parse, ColumnRef* reference) {
  if (list_length(reference->fields) != 1 || !IsA(linitial(reference->fields), String))
    return nullptr;
  auto* self = static_cast<Expression*>(parse->p_ref_hook_state);
  return Entry([&] { return self->ParameterFor(strVal(linitial(reference->fields))); });
}

Node* Expression::ParameterFor(const std::string& name) {
  const auto found = core::FindName(names_, name);
  if (!found) return nullptr;  // the parser then says that there is no such column
  const auto place = std::find(inputs_.begin(), inputs_.end(), *found) - inputs_.begin();
  if (static_cast<std::size_t>(place) == inputs_.size()) inputs_.push_back(*found);
  Param* parameter = Guard([] { return makeNode(Param); });
  parameter->paramkind = PARAM_EXTERN;
  parameter->paramid = static_cast<int>(place) + 1;
  parameter->paramtype = types_[*found].oid;
  parameter->paramtypmod = types_[*found].typmod;
  parameter->paramcollid = types_[*found].Collation();
  parameter->location = -1;
  return reinterpret_cast<Node*>(parameter);
}

Datum Expression::Evaluate(const Row& row, const std::vector<std::size_t>& places,
                           bool& is_null) const {
  for (std::size_t i = 0; i < places.size(); ++i) {
    ParamExternData& parameter = context_->ecxt_param_list_info->params[i];
    parameter.value = row.values[places[i]];
    parameter.isnull = row.nulls[places[i]];
  }
  const Datum value = ExecEvalExpr(state_, context_, &is_null);
  // An array may come in an expanded form, which cannot be compared or stored twice.
  const bool is_expanded = !is_null && is_varlena_ && VARATT_IS_EXTERNAL(DatumGetPointer(value));
  return is_expanded ? PointerGetDatum(PG_DETOAST_DATUM(value)) : value;
}

}  // namespace tablesync::pg
