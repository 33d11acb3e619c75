#include "pg/wrapper_session.h"

#include "pg/compat.h"
#include "pg/relation.h"

namespace tablesync::pg {
namespace {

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
