#include "run/atomic_run.h"

#include "catalog/managed.h"
#include "catalog/owners.h"
#include "catalog/restore.h"
#include "catalog/turns.h"
#include "pg/citus.h"
#include "pg/session.h"
#include "run/apply_order.h"
#include "run/capture.h"
#include "run/decision.h"
#include "run/instances.h"
#include "run/lock_budget.h"
#include "run/locks.h"
#include "run/new_tables.h"

namespace tablesync::run {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

constexpr int kMostAttempts = 3;

// Whether it may commit after each chunk.
bool IsResumable(const AtomicRun& run) {
  const job::Job& job = run.jobs.front();
  const core::JobSpec spec(job.definition.effective);
  const bool removes_rows = job.DeleteModeWith(spec.policy) != core::DeleteMode::kOff;
  return run.jobs.size() == 1 && !run.instance && !job.IsInAtomicGroup() && !removes_rows &&
         !spec.policy.KeepsVersions() && !spec.verify_count && !spec.max_delete_percent &&
         !spec.after_sql;
}

// The jobs that are due, if that was asked, and that their decision function allows.
RunningJobs ChooseJobs(const AtomicRun& run, const RunningJobs& all, const RunOptions& options) {
  const std::set<std::string> due = options.if_due ? DueJobs(run) : std::set<std::string>();
  RunningJobs chosen;
  for (const RunningJob& running : all) {
    const bool is_paused = options.if_due
                               ? running.job.IsPaused()
                               : options.is_of_group && !running.definition().is_enabled();
    if (is_paused || (options.if_due && !due.contains(running.name()))) {
      running.result.was_fresh = true;
      running.Skip(is_paused ? "paused" : "not due");
      continue;
    }
    bool is_allowed = true;
    if (!options.Resumes()) {
      running.Phase("deciding", [&] {
        running.job.RequireSetter();
        is_allowed = IsAllowed(running.job, run.instance, options.sync_mode);
      });
    }
    is_allowed ? chosen.push_back(running) : running.Skip("declined by the decision function");
  }
  return chosen;
}

// Returns how many rows a chunk had, if it stopped after one.
std::optional<int64> Attempt(const AtomicRun& run, const RunOptions& options, Report& report) {
  catalog::RequireUsage();
  if (catalog::IsBeingRestored()) {
    throw Error(sqlstate::kWrongState, "jobs cannot run while a dump is being restored",
                "Run the job again once the session that loaded the jobs has ended.");
  }
  catalog::FollowRenamedRoles(catalog::Waiting::kSkip);
  const RunningJobs all = StartJobs(run.jobs, run.instance, options, report);
  LockTargets(all);
  // After the locks, so that of two callers the second finds the work done.
  const RunningJobs chosen = ChooseJobs(run, all, options);
  if (chosen.empty()) return std::nullopt;

  source::Sources sources(catalog::NotesOfServer, options.kept_connections);
  // A run on one table holds nothing at its source while it waits for that table.
  if (options.keeps_others_waiting || chosen.size() > 1 ||
      chosen.front().definition().Option("query"))
    sources.LimitLockWaits(pg::LockPatience());
  SlotHolds holds = PrepareLogs(chosen, sources);
  const TimestampTz stamp = TakeTurns(all);
  Readers readers = ConnectJobs(chosen, sources);
  std::optional<Root> root;
  if (run.instance) root.emplace(chosen.front(), sources);
  OpenJobs opened = DescribeJobs(chosen, std::move(readers), sources);
  ReadLogs(opened, sources);
  holds.clear();
  if (options.reports_new_tables && !options.Resumes()) ReportNewTables(chosen, sources);
  if (!root || root->HasRow())
    return opened.empty() ? std::nullopt : ApplyJobs(opened, sources, stamp);

  if (run.jobs.front().group->deletes_missing_instances()) {
    RemoveInstance(all, sources);
  } else {
    for (const RunningJob& running : chosen)
      running.Skip("the root job found no row; the instance is kept");
  }
  for (const job::Job& job : run.jobs) catalog::ForgetUnusedTurns(job.target(), run.instance);
  return std::nullopt;
}

}  // namespace

Outcome RunAtomically(const AtomicRun& run, RunOptions options, Report& report) {
  for (int attempt = 1;; ++attempt) {
    std::fill(report.results.begin(), report.results.end(), JobResult());
    const pg::LockWatch watch;
    try {
      Outcome outcome;
      pg::Subtransaction([&] {
        BudgetLocks({&run, 1}, options);
        const AtomicRun current{.jobs = LockDefinitions(run.jobs, options),
                                .instance = run.instance};
        const pg::RoleSwitch owner(job::OwnerOf(current.jobs.front().definition));
        options.in_chunks = options.in_chunks && IsResumable(current);
        pg::LimitWorkerWaits(pg::LockPatience(),
                             [&] { outcome.chunk_rows = Attempt(current, options, report); });
        options.log ? options.log(report) : Log(report.WithResults());
        if (options.kept_connections != nullptr) options.kept_connections->EndSnapshots();
      });
      return outcome;
    } catch (...) {
      Error error = pg::CurrentError();
      if (options.kept_connections != nullptr) options.kept_connections->Close();
      if (std::optional<Blocked> blocked = AsBlocked(error, watch))
        return {.blocked = std::move(blocked)};
      // A table that was rewritten under a source's snapshot is whole again in the next one.
      if (error.sqlstate != sqlstate::kSerializationFailure || attempt == kMostAttempts)
        return {.error = std::move(error)};
    }
  }
}

}  // namespace tablesync::run
