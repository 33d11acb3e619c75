// What the launcher, the scheduler and the job workers tell each other. It exists only if the
// library is preloaded.
#pragma once

#include "pg/guard.h"

namespace tablesync::worker {

extern int max_workers;         // the setting tablesync.max_workers
extern bool scheduler_enabled;  // the setting tablesync.scheduler

inline constexpr TimestampTz kNever = DT_NOEND;

struct Notices {
  std::vector<Oid> changed;  // databases whose jobs changed, or in which a run ended
  bool all_changed = false;  // more than there was room to list
};

std::size_t SharedMemorySize();
void AttachSharedMemory();
bool IsPreloaded();

// For backends and job workers.
void NoticeChangeAtCommit();
void NoticeExit(bool counts_as_busy);
bool HasFreeWorker();

// For the launcher.
void BecomeLauncher();
Notices TakeNotices();
void SetOthersDue(TimestampTz time);
std::optional<TimestampTz> TakeReport();

// For the scheduler, of which there is one at a time.
bool BecomeScheduler();
bool TakeDefinitionsChanged();
bool AreOthersWaiting();
void Report(TimestampTz next_due);

}  // namespace tablesync::worker
