// Which of a query's conditions the source is told. They only spare rows the journey: the executor
// checks all of them again. So one that the source takes too widely does no harm, and one that it
// might take too narrowly is not sent.
#pragma once

#include "source/connection.h"

namespace tablesync::wrapper {

// A column against a value that is known when the scan starts.
struct Comparison {
  AttrNumber column;
  int strategy;  // as in a B-tree
  bool is_list;  // the value is an array, and the column equals one of its elements
};

// For the planner, and so without C++ objects. Returns the value, or null for any other clause.
Expr* AsComparison(Expr* clause, Index table, Comparison& comparison);

// `column` is as the source has it, and `declared` its type in the foreign table. Empty if the
// comparison is not to be sent.
std::string RemoteCondition(const source::RemoteConnection& connection,
                            const source::Column& column, pg::Type declared,
                            const Comparison& comparison, Oid value_type, Datum value);

}  // namespace tablesync::wrapper
