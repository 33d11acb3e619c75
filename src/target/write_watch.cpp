#include "target/write_watch.h"

#include "catalog/access.h"
#include "catalog/outside_writes.h"
#include "pg/session.h"
#include "target/fingerprint.h"

namespace tablesync::target {
namespace {

constexpr const char* kTrigger = "tablesync_write";  // the server adds a number

// The table, and how deep in triggers its writer is.
std::pair<Oid, int> own_writes{InvalidOid, 0};

int TriggerDepth() {
  return DatumGetInt32(pg::Guard([] { return OidFunctionCall0(F_PG_TRIGGER_DEPTH); }));
}

// A write through a parent fires no trigger of ours. Having had one leaves new rows in
// pg_attribute.
constexpr const char* kPartsSql = R"(
    SELECT c.oid,
      concat_ws(':', c.oid, relfilenode, t.oid, t.xmin,
        (SELECT string_agg(xmin::text, ',' ORDER BY attnum) FROM pg_attribute
         WHERE c.oid = $1::oid AND attrelid = c.oid AND attnum > 0),
        relrowsecurity, relforcerowsecurity,
        (SELECT string_agg(xmin::text, ',' ORDER BY oid) FROM pg_policy WHERE polrelid = c.oid)),
      t.oid, tgenabled = 'A',
      CASE
        WHEN relkind <> 'p' AND (relkind <> 'r' OR amname <> 'heap' OR relhassubclass OR relpersistence <> 'p')
          THEN 'the target is not an ordinary table'
        WHEN c.oid = $1::oid AND EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
          OR EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = c.oid)
          THEN 'the target can be written without its triggers'
        WHEN relhasrules OR EXISTS (
          SELECT FROM pg_constraint WHERE conrelid = c.oid AND confrelid = c.oid
            AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r')))
          THEN 'the target has rules, or a foreign key that cascades within it'
      END,
      (SELECT string_agg(oid || ':' || xmin::text, ',' ORDER BY oid) FROM pg_trigger
       WHERE tgrelid = c.oid AND NOT tgisinternal)
    FROM pg_class c LEFT JOIN pg_am am ON am.oid = relam
      LEFT JOIN pg_trigger t ON tgrelid = c.oid AND tgfoid = 'tablesync.note_write()'::regprocedure
    WHERE c.oid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree($1::oid::regclass)) || $1::oid)
    ORDER BY c.oid)";

std::vector<pg::Values> ReadParts(Oid table) {
  return catalog::Query(kPartsSql, {std::to_string(table)}).rows;
}

// `old` is one that has been turned off, or has lost its firing in replica mode.
void AddTrigger(Oid table, const pg::Value& old) {
  const auto function = static_cast<Oid>(
      catalog::Query("SELECT 'tablesync.note_write()'::regprocedure::oid").Number());
  pg::Guard([&] {
    if (old) {
      const ObjectAddress trigger{TriggerRelationId,
                                  static_cast<Oid>(std::strtoul(old->c_str(), nullptr, 10)), 0};
      performDeletion(&trigger, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
    }
    CreateTrigStmt* statement = makeNode(CreateTrigStmt);
    statement->trigname = pstrdup(kTrigger);
    statement->timing = TRIGGER_TYPE_BEFORE;
    statement->events =
        TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE | TRIGGER_TYPE_TRUNCATE;
    const ObjectAddress trigger = CreateTriggerFiringOn(
        statement, nullptr, table, InvalidOid, InvalidOid, InvalidOid, function, InvalidOid,
        nullptr, /*isInternal=*/true, false, TRIGGER_FIRES_ALWAYS);
    CommandCounterIncrement();
    // So that DROP EXTENSION needs no CASCADE.
    deleteDependencyRecordsForClass(TriggerRelationId, trigger.objectId, ProcedureRelationId,
                                    DEPENDENCY_NORMAL);
    const ObjectAddress owner{ProcedureRelationId, function, 0};
    recordDependencyOn(&trigger, &owner, DEPENDENCY_AUTO);
    CommandCounterIncrement();
  });
}

}  // namespace

std::string WatchObstacle(Oid table) {
  if (pg::DistributionOf(table)) return "the target is a Citus table";
  for (const pg::Values& part : ReadParts(table)) {
    if (part[4]) return *part[4];
    if (part[3] == "t") continue;
    const pg::Table unwatched = pg::DescribeTable(std::stoul(*part[0]), NoLock);
    if (!pg::ActsFor(unwatched.owner) && !pg::MayAccess(unwatched, ACL_TRIGGER, {}))
      return "the job's owner lacks TRIGGER on the target";
  }
  return "";
}

WriteWatch WatchWrites(const Target& target) {
  if (target.distribution) return {.obstacle = WatchObstacle(target.table.oid)};
  std::vector<pg::Values> parts = ReadParts(target.table.oid);
  const auto is_watched = [](const pg::Values& part) { return part[3] == "t" && !part[4]; };
  if (!std::all_of(parts.begin(), parts.end(), is_watched)) {
    if (std::string obstacle = WatchObstacle(target.table.oid); !obstacle.empty())
      return {.obstacle = std::move(obstacle)};
    for (const pg::Values& part : parts) {
      if (!is_watched(part)) AddTrigger(std::stoul(*part[0]), part[2]);
    }
    // A write since the transaction's snapshot has left no note, and no comparison would see it.
    if (IsolationUsesXactSnapshot()) return {.obstacle = "the target was not watched yet"};
    parts = ReadParts(target.table.oid);
  }
  WriteWatch watch{.digest = std::to_string(LayoutDigest(target)) + PartitionsOf(target)};
  for (const pg::Values& part : parts) {
    watch.digest += " " + *part[1] + " " + part[5].value_or("");
    watch.has_user_triggers |= part[5].has_value();
  }
  return watch;
}

OwnWrites::OwnWrites(Oid table) : outer_(std::exchange(own_writes, {table, TriggerDepth()})) {}

OwnWrites::~OwnWrites() { own_writes = outer_; }

void NoteWrite(Oid table) {
  // A job that writes a partition is not the one that watches it.
  if (own_writes != std::pair(table, TriggerDepth() - 1) || pg::Call(get_rel_relispartition, table))
    catalog::NoteOutsideWrite(table);
}

bool HasOtherTriggers(Relation table) {
  const TriggerDesc* triggers = table->trigdesc;
  return triggers != nullptr &&
         std::any_of(triggers->triggers, triggers->triggers + triggers->numtriggers,
                     [](const Trigger& trigger) {
                       return !trigger.tgisinternal ||
                              !std::string_view(trigger.tgname).starts_with(kTrigger);
                     });
}

}  // namespace tablesync::target
