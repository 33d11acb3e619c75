// Reads the log of each source once for all jobs of an attempt. read/by_log.h takes it from there.
#pragma once

#include "pg/named_locks.h"
#include "run/open_job.h"

namespace tablesync::run {

// Why a job with these options cannot read by any log. Empty if it can.
std::string KindObstacle(const job::Job& job);

// While one lives, other runs do not move that source's slot.
using SlotHolds = std::map<Oid, pg::Marker>;

// Before the attempt takes a snapshot or writes anything, since making a slot waits for both. The
// result must be kept until the logs are read.
[[nodiscard]] SlotHolds PrepareLogs(const RunningJobs& jobs, source::Sources& sources);
// Gives each job on a source with a log its `capture`.
void ReadLogs(OpenJobs& jobs, source::Sources& sources);

// Adds the job's table to those that the log watches, or says why it cannot.
source::WatchedTable WatchSource(const job::Plan& plan, source::Reader& reader,
                                 source::ChangeLog& log);

// For a prepared target. Starts to watch it if the job may read by the log, and makes its jobs
// compare if someone else has written it.
std::optional<read::Capture> WatchTarget(const OpenJob& job, const target::Target& target);

// Whether the job's recheck_every has passed, or else the default of its log.
bool IsRecheckDue(const OpenJob& job, const catalog::Checkpoint& checkpoint);

}  // namespace tablesync::run
