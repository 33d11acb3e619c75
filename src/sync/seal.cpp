#include "sync/seal.h"

namespace tablesync::sync {

uint64 RowVersionDigest(Oid table, const ItemPointerData& place, TransactionId writer) {
  const std::array<uint32, 3> version{ItemPointerGetBlockNumberNoCheck(&place),
                                      ItemPointerGetOffsetNumberNoCheck(&place), writer};
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(version.data()), sizeof version,
                             table);
}

Seal::Seal(const Target& target)
    : target_(target),
      snapshot_(pg::Guard([] { return RegisterSnapshot(GetTransactionSnapshot()); })) {}

Seal::~Seal() {
  pg::Release([this] { UnregisterSnapshotFromOwner(snapshot_, owner_); });
}

std::string Seal::Obstacle() const {
  if (target_.distribution) return "the target is a Citus table";
  if (!pg::MayAccess(target_.table, ACL_SELECT, {})) return "the owner has only column privileges";
  return catalog::Query(R"(
      WITH part AS (
        SELECT * FROM pg_class WHERE oid = ANY (
          ARRAY(SELECT relid::oid FROM pg_partition_tree($1::oid::regclass)) || $1::oid))
      SELECT CASE
        WHEN EXISTS (SELECT FROM part LEFT JOIN pg_am am ON am.oid = relam
                     WHERE relkind <> 'p' AND (relkind <> 'r' OR amname <> 'heap' OR relhassubclass))
          THEN 'the target is not an ordinary table'
        WHEN EXISTS (SELECT FROM part JOIN pg_trigger t ON tgrelid = part.oid
                     WHERE NOT tgisinternal OR tgconstraint = 0 OR tgconstrrelid = part.oid)
          OR EXISTS (SELECT FROM part WHERE relhasrules)
          THEN 'the target has triggers, rules or a foreign key to itself'
        ELSE '' END)",
                        {std::to_string(target_.table.oid)})
      .Single()
      .value_or("");
}

Seal::Reading Seal::Read(const pg::RowStore* keys) const {
  const std::string live = target_.ended_at ? " FILTER (WHERE " + target_.IsOpen() + ")" : "";
  const std::string among =
      keys == nullptr ? target_.InScope()
                      : "EXISTS (SELECT FROM _sync_rows s WHERE " + target_.KeysMatch() + ")";
  const pg::Stream rows = pg::Select(
      "SELECT count(*)" + live +
          ", coalesce(bit_xor(tablesync.row_version(t.tableoid, t.ctid, t.xmin)), 0) FROM " +
          target_.Sql() + core::Where(among),
      keys == nullptr ? pg::Stores() : pg::Stores{{"_sync_rows", keys}}, snapshot_);
  const pg::Row* row = rows->Next();
  return {DatumGetUInt64(row->values[1]), DatumGetInt64(row->values[0])};
}

uint64 Seal::OfLayout() const {
  std::string layout = PG_MAJORVERSION " " + std::to_string(target_.table.oid);
  for (const pg::Attribute& column : target_.columns) {
    layout += " " + std::to_string(column.number) + ":" + std::to_string(column.type.oid) + ":" +
              std::to_string(column.type.typmod);
  }
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(layout.data()),
                             static_cast<int>(layout.size()), 0);
}

}  // namespace tablesync::sync
