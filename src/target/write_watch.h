// Tells whether anyone else has written a target, without a scan. Reading by the log needs that,
// since a run must not grow with its table.
//
// The table and each of its partitions get a statement trigger, which leaves a note in the catalog
// unless the statement is a run's. The trigger is internal, like those of foreign keys: no dump has
// it, and it goes with the extension. It fires in replica mode too. What can change rows without
// firing it, such as DDL or turning it off, changes a digest instead.
#pragma once

#include "target/target.h"

namespace tablesync::target {

struct WriteWatch {
  std::string obstacle;  // why the trigger could miss a write; the digest is then unset
  std::string digest;
  bool has_user_triggers = false;  // adding, altering or dropping one changes the digest
};

// Why the triggers could miss a write to this table, or cannot be added. Empty if neither.
std::string WatchObstacle(Oid table);
// Adds the triggers that are missing.
WriteWatch WatchWrites(const Target& target);

// While this object lives, statements on the table are the run's own. Those that its triggers and
// foreign keys cause are not.
class OwnWrites : pg::NonCopyable {
 public:
  explicit OwnWrites(Oid table);
  ~OwnWrites();

 private:
  std::pair<Oid, int> outer_;
};

// For the trigger.
void NoteWrite(Oid table);
// For the bulk loader, which would not fire any other.
bool HasOtherTriggers(Relation table);

}  // namespace tablesync::target
