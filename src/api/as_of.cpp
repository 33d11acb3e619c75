// sync_as_of. It needs only SELECT on the table, since those who query a warehouse seldom run its
// jobs.
//
// The planner cannot see into a function, so a look-up by key would read every version. In a FROM
// clause we therefore put the function's query in its place, as the planner itself does for a
// function in SQL. That cannot be one here, because the table is an argument.

#include "api/call.h"
#include "catalog/definitions.h"
#include "job/column_map.h"
#include "pg/citus.h"
#include "pg/compat.h"

namespace tablesync::api {
namespace {

core::Names PeriodOf(const pg::Table& table) {
  const std::string name = pg::DisplayName(table.name);
  core::Names period{core::kPeriodStart, core::kPeriodEnd};  // also for a table whose job is gone
  for (const core::Options& options : catalog::OptionsOfTarget(name)) {
    const core::JobSpec spec(options);
    if (spec.policy.KeepsVersions()) period = spec.period_columns;
  }
  for (std::string& column : period) {
    const pg::Attribute* found = job::FindColumn(table, column);
    if (found == nullptr) {
      throw core::Error(core::sqlstate::kWrongObjectType, name + " is not a history table",
                        "Give the target of a job with mode => 'history'.");
    }
    column = core::Identifier(found->name);
  }
  return period;
}

// `at` is SQL. A dropped column has its place in the result, as it has in the row type.
std::string VersionsSql(Oid row_type, const std::string& at) {
  const Oid oid = pg::Call(get_typ_typrelid, row_type);
  if (!OidIsValid(oid)) {
    throw core::Error(core::sqlstate::kWrongObjectType,
                      "the first argument is not a table's row type",
                      "Write sync_as_of(NULL::schema.table, time).");
  }
  const pg::Table table = pg::DescribeTable(oid, AccessShareLock);
  const core::Names period = PeriodOf(table);
  core::Names selected(pg::Call(lookup_rowtype_tupdesc_copy, row_type, -1)->natts,
                       "NULL::pg_catalog.int4");
  for (const pg::Attribute& column : table.attributes)
    selected[column.number - 1] = core::Identifier(column.name);
  return "SELECT " + core::Join(selected) + " FROM " + table.name.Sql() + " WHERE " + at +
         " IS NOT NULL AND (" + period[0] + " OPERATOR(pg_catalog.<=) " + at + " OR " + period[0] +
         " IS NULL) AND (" + period[1] + " OPERATOR(pg_catalog.>) " + at + " OR " + period[1] +
         " IS NULL)";
}

// Null unless the entry is a plain call of `function`. Call inside a guard.
const FuncExpr* PlainCall(const RangeTblEntry* entry, Oid function) {
  if (entry->rtekind != RTE_FUNCTION || entry->funcordinality || list_length(entry->functions) != 1)
    return nullptr;
  Node* expression = linitial_node(RangeTblFunction, entry->functions)->funcexpr;
  if (!IsA(expression, FuncExpr)) return nullptr;
  const FuncExpr* call = castNode(FuncExpr, expression);
  auto* arguments = reinterpret_cast<Node*>(call->args);
  // The time will be computed several times, and for each row if it depends on other tables.
  const bool is_plain = call->funcid == function && !contain_volatile_functions(arguments) &&
                        !(contain_vars_of_level(arguments, 0) && checkExprHasSubLink(arguments)) &&
                        pg::compat::MayExecute(function, GetUserId());
  return is_plain ? call : nullptr;
}

// A view or a prepared statement is not parsed again when the table's columns change. Call inside a
// guard.
bool KnowsColumns(Query* query, int place, Oid row_type) {
  TupleDesc columns = lookup_rowtype_tupdesc_copy(row_type, -1);
  if (list_length(list_nth_node(RangeTblEntry, query->rtable, place)->eref->colnames) !=
      columns->natts)
    return false;
  const List* used = pull_vars_of_level(reinterpret_cast<Node*>(query), 0);
  for (int i = 0; i < list_length(used); ++i) {
    const auto* var = static_cast<const Var*>(list_nth(used, i));
    if (!IsA(var, Var) || var->varno != place + 1 || var->varattno == 0) continue;
    const auto* column = TupleDescAttr(columns, var->varattno - 1);
    if (column->atttypid != var->vartype || column->atttypmod != var->vartypmod ||
        column->attcollation != var->varcollid)
      return false;
  }
  return true;
}

// Call inside a guard.
Query* ParseVersions(const char* sql, Node* at) {
  const auto use_at = [](ParseState* parse, void* argument) {
    parse->p_ref_hook_state = argument;
    parse->p_paramref_hook = [](ParseState* state, ParamRef* /*unused*/) {
      Node* copy = static_cast<Node*>(copyObjectImpl(state->p_ref_hook_state));
      // It moves into one subquery, or two.
      IncrementVarSublevelsUp(copy, state->parentParseState == nullptr ? 1 : 2, 0);
      state->p_hasSubLinks |= checkExprHasSubLink(copy);
      return copy;
    };
  };
  return linitial_node(
      Query, pg_analyze_and_rewrite_withcb(linitial_node(RawStmt, pg_parse_query(sql)), sql, use_at,
                                           at, nullptr));
}

// The planner is amid its work on the old entry, so that one is left as it is.
void Inline(PlannerInfo* root, int place, const FuncExpr* call) {
  // Citus has already decided that the query has none of its tables.
  const Oid table = pg::Call(get_typ_typrelid, call->funcresulttype);
  if (!OidIsValid(table) || pg::DistributionOf(table)) return;
  pg::Call(LockRelationOid, table, AccessShareLock);
  if (!pg::Call(KnowsColumns, root->parse, place, call->funcresulttype)) return;
  const List* arguments = pg::Guard([&] {
    HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
    const List* in_order =
        expand_function_arguments(call->args, false, call->funcresulttype, function);
    ReleaseSysCache(function);
    return in_order;
  });
  auto* at = static_cast<Node*>(lsecond(arguments));
  const bool is_computed_once = !IsA(at, Const) && !pg::Call(contain_vars_of_level, at, 0);
  const std::string sql =
      VersionsSql(call->funcresulttype, is_computed_once ? "(SELECT $1)" : "$1");
  pg::Guard([&] {
    ListCell* cell = list_nth_cell(root->parse->rtable, place);
    auto* entry = static_cast<RangeTblEntry*>(copyObjectImpl(lfirst(cell)));
    entry->rtekind = RTE_SUBQUERY;
    entry->functions = NIL;
    entry->subquery = ParseVersions(sql.c_str(), at);
    lfirst(cell) = entry;
    root->glob->dependsOnRole = true;  // we have checked a right, and perhaps applied policies
  });
}

}  // namespace

TABLESYNC_FUNCTION(sync_as_of) {
  const NullableDatum at = call.info()->args[1];
  const std::string sql = VersionsSql(
      pg::Call(get_fn_expr_argtype, call.info()->flinfo, 0),
      (at.isnull ? "NULL" : core::Literal(pg::TimeText(DatumGetTimestampTz(at.value)))) +
          "::pg_catalog.timestamptz");
  call.StartRows();
  const pg::Stream rows = pg::Select(sql, {}, GetActiveSnapshot());
  while (const pg::Row* row = rows->Next()) call.AddRow(*row);
  return kNothing;
}

// The planner asks to simplify each call in a FROM clause just before it merges subqueries.
TABLESYNC_FUNCTION(tablesync_plan_as_of) {
  Node* request = reinterpret_cast<Node*>(DatumGetPointer(call.info()->args[0].value));
  if (!IsA(request, SupportRequestSimplify)) return kNothing;
  const auto* simplify = reinterpret_cast<SupportRequestSimplify*>(request);
  PlannerInfo* root = simplify->root;
  if (root == nullptr || root->parse == nullptr) return kNothing;
  for (int i = 0; i < list_length(root->parse->rtable); ++i) {
    const RangeTblEntry* entry = list_nth_node(RangeTblEntry, root->parse->rtable, i);
    if (const FuncExpr* found = pg::Call(PlainCall, entry, simplify->fcall->funcid))
      Inline(root, i, found);
  }
  return kNothing;
}

}  // namespace tablesync::api
