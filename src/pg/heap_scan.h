// Reads an ordinary table without the executor, which takes most of the time of a scan that does
// little with each row.
#pragma once

#include "pg/guard.h"

namespace tablesync::pg {

// Calls `visit(HeapTuple, TupleDesc)`, inside a guard, for each row that `snapshot` sees or that
// this transaction has written since. It checks neither privileges nor row security.
template <typename Visit>
void ScanHeap(Oid table, Snapshot snapshot, Visit visit) {
  Guard([&] {
    CommandCounterIncrement();
    PushCopiedSnapshot(snapshot);
    UpdateActiveSnapshotCommandId();
    Relation relation = table_open(table, AccessShareLock);
    TableScanDesc scan = table_beginscan(relation, GetActiveSnapshot(), 0, nullptr);
    while (HeapTuple row = heap_getnext(scan, ForwardScanDirection)) visit(row, relation->rd_att);
    table_endscan(scan);
    table_close(relation, NoLock);
    PopActiveSnapshot();
  });
}

}  // namespace tablesync::pg
