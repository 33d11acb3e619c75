#include "pg/foreign_scans.h"

namespace tablesync::pg {
namespace {

// The functions of this namespace are called by the planner, and so hold no C++ objects.

get_relation_info_hook_type next_relation_hook = nullptr;
int scopes = 0;  // how many CheckedForeignScans live

const char* HandlerName(Oid server) {
  const char* name =
      get_func_name(GetForeignDataWrapper(GetForeignServer(server)->fdwid)->fdwhandler);
  return name == nullptr ? "" : name;
}

// Other servers take at least the same texts for equal as we do, but order them their own way.
bool CannotLoseRows(Expr* condition) {
  List* columns = pull_var_clause(reinterpret_cast<Node*>(condition), PVC_RECURSE_PLACEHOLDERS);
  bool has_text = false;
  for (int i = 0; i < list_length(columns); ++i) {
    has_text = has_text || OidIsValid(list_nth_node(Var, columns, i)->varcollid);
  }
  if (!has_text || IsA(condition, NullTest)) return true;
  if (IsA(condition, OpExpr)) return get_oprrest(castNode(OpExpr, condition)->opno) == F_EQSEL;
  return IsA(condition, ScalarArrayOpExpr) &&
         get_oprrest(castNode(ScalarArrayOpExpr, condition)->opno) == F_EQSEL;
}

List* Offered(List* conditions) {
  List* offered = NIL;
  for (int i = 0; i < list_length(conditions); ++i) {
    auto* condition = list_nth_node(RestrictInfo, conditions, i);
    if (CannotLoseRows(condition->clause)) offered = lappend(offered, condition);
  }
  return offered;
}

// Shows the wrapper fewer conditions, and asks it for the columns of all of them.
template <typename Body>
void AskWrapper(RelOptInfo* table, Body body) {
  List* conditions = table->baserestrictinfo;
  List* columns = table->reltarget->exprs;
  table->baserestrictinfo = Offered(conditions);
  table->reltarget->exprs = list_concat_unique(
      list_copy(columns),
      pull_var_clause(reinterpret_cast<Node*>(extract_actual_clauses(conditions, false)),
                      PVC_RECURSE_PLACEHOLDERS));
  body(*GetFdwRoutineByServerId(table->serverid));
  table->baserestrictinfo = conditions;
  table->reltarget->exprs = columns;
}

void GetSize(PlannerInfo* root, RelOptInfo* table, Oid oid) {
  if (table->baserestrictinfo != NIL) table->fdwroutine->GetForeignUpperPaths = nullptr;
  AskWrapper(table,
             [&](const FdwRoutine& wrapper) { wrapper.GetForeignRelSize(root, table, oid); });
}

void GetPaths(PlannerInfo* root, RelOptInfo* table, Oid oid) {
  AskWrapper(table, [&](const FdwRoutine& wrapper) { wrapper.GetForeignPaths(root, table, oid); });
  for (int i = 0; i < list_length(table->pathlist); ++i) {
    static_cast<Path*>(list_nth(table->pathlist, i))->pathkeys = NIL;
  }
}

ForeignScan* GetPlan(PlannerInfo* root, RelOptInfo* table, Oid oid, ForeignPath* path,
                     List* columns, List* conditions, Plan* outer) {
  if (!IS_SIMPLE_REL(table)) {
    return GetFdwRoutineByServerId(table->serverid)
        ->GetForeignPlan(root, table, oid, path, columns, conditions, outer);
  }
  ForeignScan* scan = nullptr;
  AskWrapper(table, [&](const FdwRoutine& wrapper) {
    scan = wrapper.GetForeignPlan(root, table, oid, path, columns, Offered(conditions), outer);
  });
  scan->scan.plan.qual = extract_actual_clauses(conditions, false);
  return scan;
}

void DescribeRelation(PlannerInfo* root, Oid oid, bool is_parent, RelOptInfo* table) {
  if (next_relation_hook != nullptr) next_relation_hook(root, oid, is_parent, table);
  if (scopes == 0 || table->fdwroutine == nullptr ||
      std::strcmp(HandlerName(table->serverid), "postgres_fdw_handler") == 0) {
    return;
  }
  // The planner has a copy of the wrapper's functions for each table.
  table->fdwroutine->GetForeignRelSize = GetSize;
  table->fdwroutine->GetForeignPaths = GetPaths;
  table->fdwroutine->GetForeignPlan = GetPlan;
  table->fdwroutine->GetForeignJoinPaths = nullptr;
}

}  // namespace

CheckedForeignScans::CheckedForeignScans() {
  static bool is_installed = false;
  if (!std::exchange(is_installed, true))
    next_relation_hook = std::exchange(get_relation_info_hook, DescribeRelation);
  ++scopes;
}

CheckedForeignScans::~CheckedForeignScans() { --scopes; }

std::string WrapperOfServer(Oid server) {
  constexpr std::string_view kSuffix = "_handler";
  const std::string handler = Call(HandlerName, server);
  return handler.ends_with(kSuffix) ? handler.substr(0, handler.size() - kSuffix.size()) : "";
}

}  // namespace tablesync::pg
