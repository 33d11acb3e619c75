// What the launcher, the scheduler and the job workers tell each other. It exists only if the
// library is preloaded.
#pragma once

#include "pg/guard.h"

namespace tablesync::worker {

extern int max_workers;         // the setting tablesync.max_workers
extern bool scheduler_enabled;  // the setting tablesync.scheduler

inline constexpr TimestampTz kNever = DT_NOEND;

// When a database needs its next scheduler.
struct Due {
  TimestampTz any = 0;
  TimestampTz continuous = 0;  // such a job needs no free worker
};

struct Notices {
  std::vector<Oid> changed;  // databases whose jobs changed, or in which a run ended
  bool all_changed = false;  // more than there was room to list
};

std::size_t SharedMemorySize();
void AttachSharedMemory();
bool IsPreloaded();

// For backends and job workers.
void NoticeChangeAtCommit();
uint64 DefinitionsGeneration();  // rises with each such commit, in any database
void NoticeExit(bool counts_as_busy);
bool HasFreeWorker();

// While any database has jobs with short intervals, runs that last leave one worker free for them.
// A run lasts if it is expected to take long, or if it waits for a lock.
bool HasRoomForLastingRun();
void NoteFrequentJobs(Oid database, bool has_any);
// For a worker that counts as busy. Returns false if there is no room, unless it `insists`.
bool BecomeLasting(bool insists);

// For the launcher.
void BecomeLauncher();
Notices TakeNotices();
void SetOthersDue(TimestampTz time);
std::optional<Due> TakeReport();

// For the scheduler, of which there is one at a time.
bool BecomeScheduler();
bool TakeDefinitionsChanged();

bool AreOthersWaiting();
void Report(Due next_due);

}  // namespace tablesync::worker
