// Differences between server versions. Call these inside a guard.
#pragma once

#include "pg/server.h"

namespace tablesync::pg::compat {

inline bool MayUseSchema(Oid schema, Oid role, AclMode mode) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(NamespaceRelationId, schema, role, mode) == ACLCHECK_OK;
#else
  return pg_namespace_aclcheck(schema, role, mode) == ACLCHECK_OK;
#endif
}

inline bool MayUseServer(Oid server, Oid role) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(ForeignServerRelationId, server, role, ACL_USAGE) == ACLCHECK_OK;
#else
  return pg_foreign_server_aclcheck(server, role, ACL_USAGE) == ACLCHECK_OK;
#endif
}

inline bool MayExecute(Oid function, Oid role) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE) == ACLCHECK_OK;
#else
  return pg_proc_aclcheck(function, role, ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

inline bool MaySetRole(Oid role) {
#if PG_VERSION_NUM >= 160000
  return member_can_set_role(GetUserId(), role);
#else
  return is_member_of_role(GetUserId(), role);
#endif
}

inline void ParseType(const char* text, Oid* type, int32* typmod) {
#if PG_VERSION_NUM >= 160000
  parseTypeString(text, type, typmod, nullptr);
#else
  parseTypeString(text, type, typmod, false);
#endif
}

inline bool HoldsLock(const LOCKTAG* tag, LOCKMODE mode) {
#if PG_VERSION_NUM >= 170000
  return LockHeldByMe(tag, mode, false);
#else
  return LockHeldByMe(tag, mode);
#endif
}

// Null for a prepared transaction.
inline const PGPROC* ProcessOf(VirtualTransactionId transaction) {
#if PG_VERSION_NUM >= 170000
  return ProcNumberGetProc(transaction.procNumber);
#else
  return BackendIdGetProc(transaction.backendId);
#endif
}

// The role whose rights a query reads this relation with. Invalid for the current one.
inline Oid ReadsAs([[maybe_unused]] const Query* query, RangeTblEntry* relation) {
#if PG_VERSION_NUM >= 160000
  return relation->perminfoindex == 0
             ? InvalidOid
             : getRTEPermissionInfo(query->rteperminfos, relation)->checkAsUser;
#else
  return relation->checkAsUser;
#endif
}

// The role whose user mapping a scan uses. Invalid for the current one.
inline Oid ScansAs([[maybe_unused]] const ForeignScan* scan,
                   [[maybe_unused]] const RangeTblEntry* relation) {
#if PG_VERSION_NUM >= 160000
  return scan->checkAsUser;
#else
  return relation->checkAsUser;
#endif
}

inline ForeignPath* MakeScanPath(PlannerInfo* root, RelOptInfo* table, Cost startup, Cost total) {
#if PG_VERSION_NUM >= 180000
  return create_foreignscan_path(root, table, nullptr, table->rows, 0, startup, total, NIL,
                                 table->lateral_relids, nullptr, NIL, NIL);
#elif PG_VERSION_NUM >= 170000
  return create_foreignscan_path(root, table, nullptr, table->rows, startup, total, NIL,
                                 table->lateral_relids, nullptr, NIL, NIL);
#else
  return create_foreignscan_path(root, table, nullptr, table->rows, startup, total, NIL,
                                 table->lateral_relids, nullptr, NIL);
#endif
}

// For a statement on one table.
inline void RequireNoPrivileges(PlannedStmt* statement) {
#if PG_VERSION_NUM >= 160000
  linitial_node(RTEPermissionInfo, statement->permInfos)->requiredPerms = 0;
#else
  linitial_node(RangeTblEntry, statement->rtable)->requiredPerms = 0;
#endif
}

inline bool WalkChildren(PlanState* node, bool (*walker)(PlanState*, void*), void* context) {
#if PG_VERSION_NUM >= 160000
  return planstate_tree_walker(node, walker, context);
#else
  return planstate_tree_walker(
      node, reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(walker)), context);
#endif
}

using Walker = bool (*)(Node*, void*);

// Calls `walker` for the expressions and subqueries directly under a node.
inline bool WalkChildren(Node* node, Walker walker, void* context) {
#if PG_VERSION_NUM >= 160000
  const Walker callback = walker;
#else
  const auto callback = reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(walker));
#endif
  return IsA(node, Query) ? query_tree_walker(castNode(Query, node), callback, context, 0)
                          : expression_tree_walker(node, callback, context);
}

// With a range table, which the executor needs to word a constraint violation.
inline void InitInsert(EState* state, ResultRelInfo* result, Relation table) {
  ParseState* parse = make_parsestate(nullptr);
  addRangeTableEntryForRelation(parse, table, RowExclusiveLock, nullptr, false, false);
#if PG_VERSION_NUM >= 180000
  ExecInitRangeTable(state, parse->p_rtable, parse->p_rteperminfos, bms_make_singleton(1));
#elif PG_VERSION_NUM >= 160000
  ExecInitRangeTable(state, parse->p_rtable, parse->p_rteperminfos);
#else
  ExecInitRangeTable(state, parse->p_rtable);
#endif
  InitResultRelInfo(result, table, 1, nullptr, 0);
}

inline void InsertIndexEntries(ResultRelInfo* table, TupleTableSlot* slot, EState* state) {
#if PG_VERSION_NUM >= 160000
  ExecInsertIndexTuples(table, slot, state, false, false, nullptr, NIL, false);
#else
  ExecInsertIndexTuples(table, slot, state, false, false, nullptr, NIL);
#endif
}

inline void RunExecutor(QueryDesc* query, uint64 rows) {
#if PG_VERSION_NUM >= 180000
  ExecutorRun(query, ForwardScanDirection, rows);
#else
  ExecutorRun(query, ForwardScanDirection, rows, false);
#endif
}

inline void RebuildIndexes(Oid table) {
  ReindexParams params{};
#if PG_VERSION_NUM >= 170000
  reindex_relation(nullptr, table, REINDEX_REL_CHECK_CONSTRAINTS, &params);
#else
  reindex_relation(table, REINDEX_REL_CHECK_CONSTRAINTS, &params);
#endif
}

// True if rolling back the current subtransaction discards the table's whole file.
inline bool HasNewStorage(Relation table) {
  const SubTransactionId current = GetCurrentSubTransactionId();
#if PG_VERSION_NUM >= 160000
  return table->rd_createSubid == current || table->rd_newRelfilelocatorSubid == current;
#else
  return table->rd_createSubid == current || table->rd_newRelfilenodeSubid == current;
#endif
}

}  // namespace tablesync::pg::compat
