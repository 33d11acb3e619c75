// Makes a query's conditions hold whatever a foreign data wrapper does with them.
//
// A wrapper may accept a condition and then not apply it, as tds_fdw does for a table with its
// `query` option. It may also compare text by the other server's collation, and so drop rows that
// meet the condition here. While this object lives, the planner therefore treats every wrapper
// but postgres_fdw as follows:
//
// - It is offered only the conditions that cannot lose a row, and all are checked again here.
// - It gets no join, and no aggregate or limit above a condition.
// - Its claim that rows come sorted is ignored.
#pragma once

#include "pg/guard.h"

namespace tablesync::pg {

class CheckedForeignScans : NonCopyable {
 public:
  CheckedForeignScans();
  ~CheckedForeignScans();
};

// A wrapper can be renamed, but the name of its handler still tells what it is.
std::string WrapperOfServer(Oid server);

}  // namespace tablesync::pg
