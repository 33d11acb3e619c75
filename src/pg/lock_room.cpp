#include "pg/lock_room.h"

#include "pg/spi.h"

namespace tablesync::pg {

void RequireLockRoom(int64 needed, int64 room, const std::string& server) {
  if (needed <= room) return;
  throw core::Error(core::sqlstate::kConfigurationLimit,
                    "these tables need about " + std::to_string(needed) + " locks at once, and " +
                        server + " has room for " + std::to_string(room),
                    "Multiply its max_locks_per_transaction by " +
                        std::to_string((needed + room - 1) / room) +
                        " and restart it, or take fewer tables at a time.");
}

void RequireLockRoomHere(int64 needed) {
  if (!AreManyLocks(needed)) return;
  RequireLockRoom(needed, std::stoll(Evaluate(kLockRoomSql, {})), "the warehouse");
}

}  // namespace tablesync::pg
