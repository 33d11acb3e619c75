// Whether a PostgreSQL session has read the tables that its snapshot knows. The same check serves
// a remote source, the warehouse itself, and the session of postgres_fdw.
//
// PostgreSQL resolves names and columns by its latest catalog, whatever the snapshot. Say that a
// transaction copies `t` into `t_next` and swaps the names, and commits just after our snapshot.
// Our `SELECT FROM t` then reads the former `t_next`, which is empty in that snapshot.
//
// A plain query of the catalog does obey the snapshot, though. So we take each relation that the
// session has locked, and the catalog rows that define it as the snapshot sees them: the relation,
// its columns, their enum labels, its partitions, a view's query. If a committed transaction has
// since replaced one of those rows, or the snapshot has none, the rows read cannot be trusted.
#pragma once

#include "pg/spi.h"

namespace tablesync::source {

struct SnapshotCheck {
  // A query that returns a row, with the name, for an object that was replaced.
  [[nodiscard]] std::string Sql() const;

  // A replaced function counts too, if the jobs' own SQL or a view that was read can reach it.
  std::string user_sql;
  bool may_list_functions = true;  // false where the role may not read pg_proc
};

// Raises the serialization failure. `source` is empty for the warehouse.
[[noreturn]] void RefuseReplaced(const std::string& source, const std::string& object);

}  // namespace tablesync::source
