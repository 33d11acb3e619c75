#include "pg/wrapper_session.h"

#include "pg/compat.h"
#include "pg/relation.h"

namespace tablesync::pg {
namespace {

ExecutorStart_hook_type next_start_hook = nullptr;
std::set<ForeignRead>* logged = nullptr;

// This and the next are called by the executor, and so hold no C++ objects.
bool LogScans(PlanState* node, void* context) {
  if (IsA(node, ForeignScanState)) {
    const auto* scan = castNode(ForeignScan, node->plan);
    for (int index = -1; (index = bms_next_member(scan->fs_relids, index)) >= 0;) {
      const RangeTblEntry* relation = exec_rt_fetch(index, node->state);
      if (relation->rtekind != RTE_RELATION) continue;
      const Oid role = compat::ScansAs(scan, relation);
      Entry([&] {
        logged->insert({.table = relation->relid, .role = OidIsValid(role) ? role : GetUserId()});
      });
    }
  }
  return compat::WalkChildren(node, LogScans, context);
}

void StartExecutor(QueryDesc* query, int flags) {
  (next_start_hook != nullptr ? next_start_hook : standard_ExecutorStart)(query, flags);
  if (logged != nullptr && query->planstate != nullptr) LogScans(query->planstate, nullptr);
}

PlannedStmt* PlanScan(const char* sql) {
  RawStmt* parsed = linitial_node(RawStmt, pg_parse_query(sql));
  List* queries = pg_analyze_and_rewrite_fixedparams(parsed, sql, nullptr, 0, nullptr);
  return standard_planner(linitial_node(Query, queries), sql, 0, nullptr);
}

// Null if the plan is not what we know.
String* RemoteSqlOf(const PlannedStmt* statement) {
  if (!IsA(statement->planTree, ForeignScan)) return nullptr;
  const List* items = castNode(ForeignScan, statement->planTree)->fdw_private;
  if (items == NIL || !IsA(linitial(items), String)) return nullptr;
  String* sql = linitial_node(String, items);
  return std::string_view(sql->sval).starts_with("SELECT NULL FROM ") ? sql : nullptr;
}

}  // namespace

ForeignScanLog::ForeignScanLog(std::set<ForeignRead>& scans)
    : outer_(std::exchange(logged, &scans)) {
  static bool is_installed = false;
  if (!std::exchange(is_installed, true))
    next_start_hook = std::exchange(ExecutorStart_hook, StartExecutor);
}

ForeignScanLog::~ForeignScanLog() { logged = outer_; }

int64 CountInWrapperSession(Oid table, const std::string& sql) {
  const ScratchMemory memory;
  const std::string scan = "SELECT FROM ONLY " + DescribeTable(table, NoLock).name.Sql();
  PlannedStmt* statement = Call(PlanScan, scan.c_str());
  String* remote_sql = RemoteSqlOf(statement);
  if (remote_sql == nullptr) {
    throw core::Error(core::sqlstate::kNotSupported,
                      "this version of postgres_fdw is not supported",
                      "Name the foreign table itself as source, and leave out transport.");
  }
  remote_sql->sval = Call(pstrdup, sql.c_str());
  // No row of the table is read, and the role may have reached it only through its parent.
  compat::RequireNoPrivileges(statement);
  return Guard([&] {
    PushActiveSnapshot(GetTransactionSnapshot());
    QueryDesc* query = CreateQueryDesc(statement, scan.c_str(), GetActiveSnapshot(),
                                       InvalidSnapshot, None_Receiver, nullptr, nullptr, 0);
    ExecutorStart(query, 0);
    compat::RunExecutor(query, 0);
    const auto rows = static_cast<int64>(query->estate->es_processed);
    ExecutorFinish(query);
    ExecutorEnd(query);
    FreeQueryDesc(query);
    PopActiveSnapshot();
    return rows;
  });
}

}  // namespace tablesync::pg
