// tablesync_fdw: a read-only foreign data wrapper over the drivers that jobs use. These are its
// callbacks for the planner and the executor.

#include "pg/compat.h"
#include "wrapper/import.h"
#include "wrapper/scan.h"

namespace tablesync::wrapper {
namespace {

// The planner calls the next three, so they hold no C++ objects. Planning never connects.

// A table that is taken for a small one would be read anew for each row of a join.
void EstimateSize(PlannerInfo* root, RelOptInfo* table, Oid /*oid*/) {
  constexpr double kAssumedRows = 100'000;
  table->tuples = kAssumedRows;
  set_baserel_size_estimates(root, table);
}

void AddPath(PlannerInfo* root, RelOptInfo* table, Oid /*oid*/) {
  constexpr Cost kPerStatement = 100;
  constexpr Cost kPerRow = 0.2;
  add_path(table, reinterpret_cast<Path*>(pg::compat::MakeScanPath(
                      root, table, kPerStatement, kPerStatement + kPerRow * table->rows)));
}

// The plan's private list has the needed columns, and then three numbers for each comparison.
ForeignScan* MakePlan(PlannerInfo* /*root*/, RelOptInfo* table, Oid /*oid*/, ForeignPath* /*path*/,
                      List* targets, List* conditions, Plan* outer) {
  List* clauses = extract_actual_clauses(conditions, false);
  Bitmapset* used = nullptr;
  pull_varattnos(reinterpret_cast<Node*>(table->reltarget->exprs), table->relid, &used);
  pull_varattnos(reinterpret_cast<Node*>(clauses), table->relid, &used);
  List* columns = NIL;
  for (int column = 1; column <= table->max_attr; ++column) {
    if (bms_is_member(column - FirstLowInvalidHeapAttributeNumber, used) ||
        bms_is_member(-FirstLowInvalidHeapAttributeNumber, used))  // the whole row
      columns = lappend_int(columns, column);
  }
  List* items = list_make1(columns);
  List* values = NIL;
  for (int i = 0; i < list_length(clauses); ++i) {
    Comparison comparison{};
    Expr* value = AsComparison(static_cast<Expr*>(list_nth(clauses, i)), table->relid, comparison);
    if (value == nullptr) continue;
    values = lappend(values, value);
    items =
        lappend(items, list_make3_int(comparison.column, comparison.strategy, comparison.is_list));
  }
  return make_foreignscan(targets, clauses, table->relid, values, items, NIL, NIL, outer);
}

ScanPlan ReadPlan(ForeignScanState* node) {
  const auto* scan = castNode(ForeignScan, node->ss.ps.plan);
  ScanPlan plan{.values = pg::Call(ExecInitExprList, scan->fdw_exprs, &node->ss.ps)};
  const auto* columns = static_cast<const List*>(linitial(scan->fdw_private));
  for (int i = 0; i < list_length(columns); ++i)
    plan.columns.insert(static_cast<AttrNumber>(list_nth_int(columns, i)));
  for (int i = 1; i < list_length(scan->fdw_private); ++i) {
    const auto* numbers = static_cast<const List*>(list_nth(scan->fdw_private, i));
    plan.comparisons.push_back({.column = static_cast<AttrNumber>(linitial_int(numbers)),
                                .strategy = lsecond_int(numbers),
                                .is_list = lthird_int(numbers) != 0});
  }
  return plan;
}

Scan& ScanOf(ForeignScanState* node) { return *static_cast<Scan*>(node->fdw_state); }

void BeginScan(ForeignScanState* node, int flags) {
  if ((flags & EXEC_FLAG_EXPLAIN_ONLY) != 0) return;
  const auto* plan = castNode(ForeignScan, node->ss.ps.plan);
  const Oid role =
      pg::compat::ScansAs(plan, exec_rt_fetch(plan->scan.scanrelid, node->ss.ps.state));
  auto* cleanup = static_cast<MemoryContextCallback*>(palloc0(sizeof(MemoryContextCallback)));
  pg::Entry([&] {
    node->fdw_state = new Scan(node, OidIsValid(role) ? role : GetUserId(), ReadPlan(node));
  });
  cleanup->func = [](void* scan) { delete static_cast<Scan*>(scan); };
  cleanup->arg = node->fdw_state;
  MemoryContextRegisterResetCallback(node->ss.ps.state->es_query_cxt, cleanup);
}

TupleTableSlot* IterateScan(ForeignScanState* node) {
  pg::Entry([&] { ScanOf(node).Next(); });
  return node->ss.ss_ScanTupleSlot;
}

void RestartScan(ForeignScanState* node) {
  pg::Entry([&] { ScanOf(node).Restart(); });
}

void EndScan(ForeignScanState* node) {
  if (node->fdw_state != nullptr) pg::Entry([&] { ScanOf(node).End(); });
}

// What can be sent depends on the source's types, which only a running scan knows.
void ExplainScan(ForeignScanState* node, ExplainState* explain) {
  if (explain->verbose && node->fdw_state != nullptr && !ScanOf(node).sql().empty())
    ExplainPropertyText("Remote SQL", ScanOf(node).sql().c_str(), explain);
}

List* Import(ImportForeignSchemaStmt* statement, Oid server) {
  return pg::Entry([&] { return ImportSchema(statement, server); });
}

}  // namespace

extern "C" {
PG_FUNCTION_INFO_V1(tablesync_fdw_handler);
Datum tablesync_fdw_handler(FunctionCallInfo /*call*/) {
  FdwRoutine* routine = makeNode(FdwRoutine);
  routine->GetForeignRelSize = EstimateSize;
  routine->GetForeignPaths = AddPath;
  routine->GetForeignPlan = MakePlan;
  routine->BeginForeignScan = BeginScan;
  routine->IterateForeignScan = IterateScan;
  routine->ReScanForeignScan = RestartScan;
  routine->EndForeignScan = EndScan;
  routine->ExplainForeignScan = ExplainScan;
  routine->ImportForeignSchema = Import;
  return PointerGetDatum(routine);
}
}

}  // namespace tablesync::wrapper
