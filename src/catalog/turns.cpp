#include "catalog/turns.h"

namespace tablesync::catalog {

TimestampTz TakeTurn(const std::string& target, const std::string& instance, TimestampTz at_least) {
  if (IsolationUsesXactSnapshot()) {  // fails too if the last run removed the turn
    Query("SELECT FROM tablesync.turn WHERE target = $1 AND instance = $2 FOR UPDATE",
          {target, instance});
  }
  return *ToTime(Query(R"(
      INSERT INTO tablesync.turn AS t VALUES ($1, $2, $3::timestamptz)
      ON CONFLICT (target, instance) DO UPDATE
      SET taken_at = greatest(excluded.taken_at, t.taken_at + interval '1 microsecond')
      RETURNING taken_at)",
                       {target, instance, pg::TimeText(at_least)})
                     .Single());
}

void ForgetUnusedTurns(const std::string& target, const pg::Value& instance) {
  Query(std::string(R"(
      DELETE FROM tablesync.turn WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM tablesync.turn t
        WHERE target = $1 AND NOT EXISTS (
          SELECT FROM tablesync.definition JOIN tablesync.position p ON job = name
          WHERE effective ->> 'target' = $1 AND p.instance = t.instance))") +
            (instance ? " AND instance = $2" : "") + " FOR UPDATE SKIP LOCKED))",
        {target, instance});
}

}  // namespace tablesync::catalog
