#include "pg/joins.h"

#include "pg/session.h"

namespace tablesync::pg {
namespace {

// A nested loop without parameters cannot use an index for its inner side.
bool RescansInnerSide(const PlannedStmt* statement) {
  std::vector<const Plan*> pending{statement->planTree};
  const auto add = [&](const List* plans) {
    for (int i = 0; i < list_length(plans); ++i)
      pending.push_back(static_cast<const Plan*>(list_nth(plans, i)));
  };
  add(statement->subplans);
  while (!pending.empty()) {
    const Plan* node = pending.back();
    pending.pop_back();
    if (node == nullptr) continue;
    if (IsA(node, NestLoop) && reinterpret_cast<const NestLoop*>(node)->nestParams == NIL)
      return true;
    if (IsA(node, Append)) add(reinterpret_cast<const Append*>(node)->appendplans);
    if (IsA(node, SubqueryScan))
      pending.push_back(reinterpret_cast<const SubqueryScan*>(node)->subplan);
    pending.insert(pending.end(), {node->lefttree, node->righttree});
  }
  return false;
}

}  // namespace

void PlanJoins(Joins joins, const std::function<const PlannedStmt*()>& plan) {
  {
    const Settings by_index(joins == Joins::kByIndex ? core::Options{{"enable_nestloop", "on"},
                                                                     {"enable_hashjoin", "off"},
                                                                     {"enable_mergejoin", "off"},
                                                                     {"enable_seqscan", "off"}}
                                                     : core::Options());
    if (!RescansInnerSide(plan())) return;
  }
  const Settings at_once({{"enable_nestloop", "off"}, {"enable_hashjoin", "on"}});
  plan();
}

}  // namespace tablesync::pg
