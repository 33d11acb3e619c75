#include "target/fingerprint.h"

#include "catalog/access.h"
#include "pg/heap_scan.h"

namespace tablesync::target {
namespace {

constexpr const char* kLabelsAndFields = R"(
  WITH RECURSIVE used (type) AS (
    SELECT unnest($1::oid[])
    UNION
    SELECT part FROM used JOIN pg_type t ON t.oid = type, LATERAL (
      VALUES (typelem), (typbasetype)
      UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0
      UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)) p (part))
  SELECT string_agg(fact, ' ' ORDER BY fact) FROM (
    SELECT e.oid || ':' || enumlabel FROM used JOIN pg_enum e ON enumtypid = type
    UNION ALL
    SELECT concat_ws(':', type, attnum, atttypid)
    FROM used JOIN pg_type t ON t.oid = type JOIN pg_attribute ON attrelid = typrelid AND attnum > 0) facts (fact))";

}  // namespace

uint64 RowVersionDigest(Oid table, const ItemPointerData& place, TransactionId writer) {
  const std::array<uint32, 3> version{ItemPointerGetBlockNumberNoCheck(&place),
                                      ItemPointerGetOffsetNumberNoCheck(&place), writer};
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(version.data()), sizeof version,
                             table);
}

std::string FingerprintObstacle(const Target& target) {
  if (target.distribution) return "the target is a Citus table";
  if (!pg::MayAccess(target.table, ACL_SELECT, {})) return "the owner has only column privileges";
  return catalog::Query(R"(
      WITH part AS (
        SELECT * FROM pg_class WHERE oid = ANY (
          ARRAY(SELECT relid::oid FROM pg_partition_tree($1::oid::regclass)) || $1::oid))
      SELECT CASE
        WHEN EXISTS (SELECT FROM part LEFT JOIN pg_am am ON am.oid = relam
                     WHERE relkind <> 'p' AND (relkind <> 'r' OR amname <> 'heap' OR relhassubclass))
          THEN 'the target is not an ordinary table'
        WHEN EXISTS (SELECT FROM part JOIN pg_trigger t ON tgrelid = part.oid
                     WHERE (NOT tgisinternal OR tgconstraint = 0 OR tgconstrrelid = part.oid)
                       AND tgfoid <> 'tablesync.note_write()'::regprocedure)
          OR EXISTS (SELECT FROM part WHERE relhasrules)
          THEN 'the target has triggers, rules or a foreign key to itself'
        ELSE '' END)",
                        {std::to_string(target.table.oid)})
      .Single()
      .value_or("");
}

Fingerprint::Fingerprint(const Target& target)
    : target_(target),
      layout_(LayoutDigest(target)),
      snapshot_(pg::Guard([] { return RegisterSnapshot(GetTransactionSnapshot()); })) {}

Fingerprint::~Fingerprint() {
  pg::Release([this] { UnregisterSnapshotFromOwner(snapshot_, owner_); });
}

Fingerprint::Scanned Fingerprint::Scan() const {
  Scanned scanned = Read(nullptr);
  scanned.digest ^= layout_;
  return scanned;
}

uint64 Fingerprint::Follow(const pg::RowStore& keys, const std::function<void()>& write) const {
  const pg::RowStore* among = target_.IsLookupCheaper(keys) ? &keys : nullptr;
  const uint64 before = Read(among).digest;
  write();
  return before ^ Read(among).digest;
}

Fingerprint::Scanned Fingerprint::ReadHeap() const {
  Scanned scanned;
  const AttrNumber ended_at = target_.EndedAtNumber();
  pg::ScanHeap(target_.table.oid, snapshot_, [&](HeapTuple row, TupleDesc columns) {
    scanned.digest ^=
        RowVersionDigest(row->t_tableOid, row->t_self, HeapTupleHeaderGetRawXmin(row->t_data));
    if (ended_at == 0 || heap_attisnull(row, ended_at, columns)) ++scanned.live_rows;
  });
  return scanned;
}

Fingerprint::Scanned Fingerprint::Read(const pg::RowStore* keys) const {
  if (keys == nullptr && target_.IsOneHeap()) return ReadHeap();
  const std::string live = target_.ended_at ? " FILTER (WHERE " + target_.IsOpen() + ")" : "";
  const std::string among =
      keys == nullptr ? target_.InScope()
                      : "EXISTS (SELECT FROM _sync_rows s WHERE " + target_.KeysMatch() + ")";
  const pg::Stream rows = pg::Select(
      "SELECT count(*)" + live +
          ", coalesce(bit_xor(tablesync.row_version(t.tableoid, t.ctid, t.xmin)), 0) FROM " +
          target_.Sql() + core::Where(among),
      keys == nullptr ? pg::Stores() : pg::Stores{{"_sync_rows", keys}}, snapshot_,
      // This also reads closed versions, which the key's index may leave out.
      target_.policy.KeepsVersions() ? pg::Joins::kAnyLinear : target_.ByKey());
  const pg::Row* row = rows->Next();
  return {.digest = DatumGetUInt64(row->values[1]), .live_rows = DatumGetInt64(row->values[0])};
}

uint64 LayoutDigest(const Target& target) {
  std::string layout = PG_MAJORVERSION " " + std::to_string(target.table.oid) + " " +
                       pg::Call(GetConfigOption, "lc_monetary", false, false);
  core::Names own_types;
  for (const pg::Attribute& column : target.columns) {
    layout += " " + std::to_string(column.number) + ":" + std::to_string(column.type.oid) + ":" +
              std::to_string(column.type.typmod);
    if (column.type.oid >= FirstNormalObjectId)
      own_types.push_back(std::to_string(column.type.oid));
  }
  if (!own_types.empty()) {
    layout +=
        catalog::Query(kLabelsAndFields, {"{" + core::Join(own_types) + "}"}).Single().value_or("");
  }
  return pg::HashBytes(layout);
}

// A partition that was detached, altered and attached again is a new row of pg_inherits.
std::string PartitionsOf(const Target& target) {
  if (!target.table.has_children) return "";
  return catalog::Query(R"(
      SELECT string_agg(concat_ws(':', inhrelid, i.xmin), ' ' ORDER BY inhrelid)
      FROM pg_partition_tree($1::oid::regclass) JOIN pg_inherits i ON inhrelid = relid)",
                        {std::to_string(target.table.oid)})
      .Single()
      .value_or("");
}

}  // namespace tablesync::target
