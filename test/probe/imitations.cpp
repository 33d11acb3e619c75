// Makes a real server behave as two extensions do that the tests cannot install.

#include "pg/server.h"

extern "C" {
PG_FUNCTION_INFO_V1(probe_forgetful_handler);
PG_FUNCTION_INFO_V1(probe_route_inserts);
}

namespace {

GetForeignPlan_function plan_file_scan = nullptr;
Oid routed_from = InvalidOid;
Oid routed_to = InvalidOid;

ForeignScan* PlanWithoutConditions(PlannerInfo* root, RelOptInfo* table, Oid oid, ForeignPath* path,
                                   List* columns, List* /*conditions*/, Plan* outer) {
  return plan_file_scan(root, table, oid, path, columns, NIL, outer);
}

PlannedStmt* PlanRouted(Query* query, const char* sql, int options, ParamListInfo parameters) {
  RangeTblEntry* table =
      query->commandType == CMD_INSERT
          ? list_nth_node(RangeTblEntry, query->rtable, query->resultRelation - 1)
          : nullptr;
  if (table == nullptr || table->relid != routed_from) {
    return standard_planner(query, sql, options, parameters);
  }
  PlannedStmt* statement = standard_planner(query, sql, options, parameters);
  LockRelationOid(routed_to, RowExclusiveLock);
  list_nth_node(RangeTblEntry, statement->rtable, query->resultRelation - 1)->relid = routed_to;
  Material* node = makeNode(Material);  // stands for the extension's own node
  node->plan.lefttree = statement->planTree;
  statement->planTree = &node->plan;
  return statement;
}

}  // namespace

// file_fdw, except that it accepts conditions and does not apply them, as tds_fdw can.
Datum probe_forgetful_handler(FunctionCallInfo fcinfo) {
  const auto handler = reinterpret_cast<PGFunction>(
      load_external_function("$libdir/file_fdw", "file_fdw_handler", true, nullptr));
  auto* wrapper = reinterpret_cast<FdwRoutine*>(DatumGetPointer(handler(fcinfo)));
  plan_file_scan = std::exchange(wrapper->GetForeignPlan, PlanWithoutConditions);
  PG_RETURN_POINTER(wrapper);
}

// From now on, this session's inserts into one table go to its heir, as in a TimescaleDB
// hypertable.
Datum probe_route_inserts(FunctionCallInfo fcinfo) {
  routed_from = PG_GETARG_OID(0);
  routed_to = PG_GETARG_OID(1);
  planner_hook = PlanRouted;
  PG_RETURN_VOID();
}
