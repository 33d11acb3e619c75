// Plans for joins whose cost does not depend on the planner's estimates.
//
// A run often joins its staged rows with a table that it has just filled or emptied, so the
// statistics can be far off. A planner that expects one row, or an early hit under a LIMIT, then
// scans one side again for each row of the other. We look at the plan for such a loop, and plan
// again without it. The settings last only while we plan, so the queries of triggers never get
// them.
#pragma once

#include "pg/guard.h"

namespace tablesync::pg {

enum class Joins {
  kAnyLinear,  // the planner chooses
  kByIndex     // look each row up; for a join on the columns of a unique index
};

// Calls `plan` once or twice. The last plan that it returned is the one to run.
void PlanJoins(Joins joins, const std::function<const PlannedStmt*()>& plan);

}  // namespace tablesync::pg
