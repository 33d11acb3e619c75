#include "run/waiting.h"

#include "pg/citus.h"
#include "pg/session.h"
#include "run/running_job.h"

namespace tablesync::run {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

constexpr int kMostDeadlocks = 5;

// Growing to a few seconds, and random, so that two runs do not meet again.
int64 PauseMilliseconds(int earlier_pauses) {
  constexpr int kMostDoublings = 6;
  const uint64 shortest = uint64{25}
                          << static_cast<unsigned>(std::min(earlier_pauses, kMostDoublings));
  return static_cast<int64>(pg_prng_uint64_range(&pg_global_prng_state, shortest, 2 * shortest));
}

}  // namespace

std::optional<Blocked> AsBlocked(const Error& error, const pg::LockWatch& watch) {
  const std::optional<pg::AwaitedLock> lock = watch.CauseOf(error);
  const bool is_blocked = lock || error.is_source_busy || pg::IsWorkerBusy(error) ||
                          error.sqlstate == sqlstate::kDeadlock;
  return is_blocked && watch.is_outermost() ? std::optional(Blocked{.lock = lock, .error = error})
                                            : std::nullopt;
}

std::optional<Error> Waiting::Await(const Blocked& blocked, const AtomicRun& run,
                                    RunOptions& options, Report& report) {
  deadlocks_ = blocked.error.sqlstate == sqlstate::kDeadlock ? deadlocks_ + 1 : 0;
  if (deadlocks_ > kMostDeadlocks) return blocked.error;
  if (!since_) since_ = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), -pg::LockPatience());
  // Instances that all want to alter their table would otherwise keep blocking each other.
  options.runs_alone |= deadlocks_ > 0 || (blocked.lock && blocked.lock->IsObstructive());

  const RunningJobs jobs = StartJobs(run.jobs, run.instance, options, report);
  const auto failed = std::find_if(jobs.begin(), jobs.end(),
                                   [](const RunningJob& job) { return job.result.has_failed; });
  try {
    pg::Subtransaction([&] {
      (failed == jobs.end() ? jobs.front() : *failed)
          .Phase("waiting", [&](catalog::Progress& progress) { Wait(blocked, progress); });
    });
  } catch (const Error& error) {
    return error;
  }
  report.Retry();
  return std::nullopt;
}

void Waiting::Wait(const Blocked& blocked, catalog::Progress& progress) {
  const auto show = [&](int pid) {
    progress.WaitFor(pid);
    if (LockTimeout == 0 ||
        !TimestampDifferenceExceeds(*since_, GetCurrentTimestamp(), LockTimeout))
      return;
    throw Error(sqlstate::kLockNotAvailable,
                "lock_timeout has passed while waiting for " +
                    (pid == 0 ? "a lock" : "process " + std::to_string(pid)),
                "Nothing has changed. Run the job again later.");
  };
  if (blocked.lock) {
    pg::AwaitLock(*blocked.lock, show);
    return;
  }
  constexpr long kPollMilliseconds = 50;
  const TimestampTz end =
      TimestampTzPlusMilliseconds(GetCurrentTimestamp(), PauseMilliseconds(pauses_++));
  for (; GetCurrentTimestamp() < end; pg::WaitForLatch(kPollMilliseconds)) show(0);
}

}  // namespace tablesync::run
