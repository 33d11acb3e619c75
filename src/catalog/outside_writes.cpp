#include "catalog/outside_writes.h"

#include "catalog/access.h"

namespace tablesync::catalog {

void NoteOutsideWrite(Oid table) {
  // One note is enough, as long as our lock keeps a run from removing it before we commit. Under an
  // older snapshot, that lock could fail.
  const pg::Values relation{std::to_string(table)};
  if (!IsolationUsesXactSnapshot() && Query("SELECT FROM tablesync.outside_write WHERE relation = "
                                            "$1::oid LIMIT 1 FOR KEY SHARE SKIP LOCKED",
                                            relation)
                                              .processed > 0)
    return;
  Query("INSERT INTO tablesync.outside_write VALUES ($1::oid)", relation);
}

bool TakeOutsideWrites(Oid table) {
  // Under an older snapshot, a note may also stand for a write that the run cannot see and undo.
  return Query(R"(
      WITH part AS (SELECT ARRAY(SELECT relid::oid FROM pg_partition_tree($1::oid::regclass)) || $1::oid AS ids),
      taken AS (
        DELETE FROM tablesync.outside_write WHERE ctid = ANY (ARRAY(
          SELECT w.ctid FROM tablesync.outside_write w, part WHERE relation = ANY (ids) AND $2::boolean
          FOR UPDATE OF w SKIP LOCKED)))
      SELECT FROM tablesync.outside_write, part WHERE relation = ANY (ids) LIMIT 1)",
               {std::to_string(table), IsolationUsesXactSnapshot() ? "f" : "t"})
             .processed > 0;
}

void ForgetWritesOfDroppedTables() {
  Query(
      "DELETE FROM tablesync.outside_write WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = "
      "relation)");
}

}  // namespace tablesync::catalog
