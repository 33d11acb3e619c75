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
  // Then a replaced function counts too, since the SQL may call it. So it does wherever a view is
  // read.
  bool has_user_sql = false;

  // The relations that postgres_fdw reads for us, over a connection of its own.
  std::set<Oid> wrapped;

  // A query that returns a row, with the name, for each object that was replaced.
  [[nodiscard]] std::string Sql() const;
};

// A FROM clause of the sessions that postgres_fdw may have opened for this transaction.
std::string WrapperSessionsSql();

// Raises the serialization failure. `source` is empty for the warehouse.
[[noreturn]] void RefuseReplaced(const std::string& source, const std::string& object);

}  // namespace tablesync::source
