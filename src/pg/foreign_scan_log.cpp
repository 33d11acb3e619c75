#include "pg/foreign_scan_log.h"

#include "pg/compat.h"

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

}  // namespace

ForeignScanLog::ForeignScanLog(std::set<ForeignRead>& scans)
    : outer_(std::exchange(logged, &scans)) {
  static bool is_installed = false;
  if (!std::exchange(is_installed, true))
    next_start_hook = std::exchange(ExecutorStart_hook, StartExecutor);
}

ForeignScanLog::~ForeignScanLog() { logged = outer_; }

}  // namespace tablesync::pg
