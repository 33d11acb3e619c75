// The functions that run jobs, and start, await and cancel background runs.

#include "api/call.h"
#include "catalog/checkpoints.h"
#include "catalog/progress.h"
#include "define/new_tables.h"
#include "pg/named_locks.h"
#include "pg/session.h"
#include "worker/in_session.h"
#include "worker/job_worker.h"

namespace tablesync::api {
namespace {

using catalog::Definition;
using catalog::RunRecords;
using core::Error;
namespace sqlstate = core::sqlstate;

constexpr long kPollMilliseconds = 20;
constexpr int64 kPollsPerLook = 50;  // for a deadlock
constexpr std::size_t kLongestInstance = 1000;

RunRecords RunNamed(const Definition& named, const run::RunOptions& options) {
  pg::Call(PreventCommandIfReadOnly, "a sync");
  if (named.is_group) {
    // A call that finds nothing due should not connect.
    const job::Jobs jobs = options.if_due ? job::JobsOf(named) : job::Jobs();
    if (jobs.empty() || !run::DueJobs({.jobs = jobs}).empty()) define::FollowTables(named);
  }
  return worker::RunInSession(run::AtomicRunsOf(job::JobsOf(named)), options, !named.is_atomic());
}

RunRecords SkippedRecords(const run::AtomicRun& atomic_run) {
  RunRecords records = run::Report(atomic_run.jobs, atomic_run.instance, std::nullopt, "").records;
  for (catalog::RunRecord& record : records) {
    record.status = "skipped";
    record.watermark = catalog::LoadCheckpoint(record.job, record.instance).watermark;
  }
  return records;
}

// The server cannot see this deadlock, since sync_wait itself waits for no lock.
bool WaitsForCaller(const RunRecords& records) {
  std::vector<int> chain;
  const auto follow = [&](int pid) {
    if (pid != 0 && std::find(chain.begin(), chain.end(), pid) == chain.end()) chain.push_back(pid);
  };
  for (const catalog::RunRecord& record : records) {
    if (record.status != "running") continue;
    for (const int pid : catalog::LiveWorkerPids(record.job)) follow(pid);
  }
  for (std::size_t next = 0; next < chain.size();) {
    const int pid = chain[next++];
    if (pid == MyProcPid) return true;
    for (const catalog::Activity& activity : catalog::Activities()) {
      if (activity.pid == pid) follow(activity.waiting_for);
    }
    for (const pg::Values& row :
         catalog::Query("SELECT unnest(pg_blocking_pids($1::integer))", {std::to_string(pid)}).rows)
      follow(std::stoi(*row[0]));
  }
  return false;
}

}  // namespace

TABLESYNC_FUNCTION(sync_run) {
  call.Admit();
  const Definition named = catalog::OpenDefinition(call.Require("name"), "job or group", NoLock);
  const pg::Marker running(pg::LockSpace::kCall, named.name);
  run::RunOptions options;
  options.if_due = call.TakeFlag("if_due");
  options.recheck = call.TakeFlag("recheck");
  options.allow_deletes = call.TakeFlag("allow_deletes");
  options.sync_mode = options.if_due ? "on" : "force";
  options.is_dry = call.TakeFlag("dry_run");
  options.is_of_group = named.is_group;
  if (!options.is_dry) return call.ReturnRuns(RunNamed(named, options));
  RunRecords records;
  pg::Rehearse([&] { records = RunNamed(named, options); });
  for (catalog::RunRecord& record : records) record.run_id.reset();
  return call.ReturnRuns(records);
}

TABLESYNC_FUNCTION(sync_get) {
  call.Admit();
  const Definition group = catalog::OpenDefinition(call.Require("job_group"), "group", NoLock);
  const run::AtomicRun whole{.jobs = job::JobsOf(group), .instance = call.Require("instance")};
  const core::Names modes{"on", "off", "force"};
  run::RunOptions options;
  options.sync_mode = modes[core::ParseKeyword(call.Require("sync_mode"), modes, "sync_mode")];
  options.if_due = options.sync_mode == "on";
  options.is_of_group = true;
  if (!group.root()) {
    throw Error(sqlstate::kWrongObjectType, group.Label() + " has no root, and so no instances",
                "Use sync_run, or create a group with root => 'job'.");
  }
  if (whole.instance->empty() || whole.instance->size() > kLongestInstance) {
    throw Error(sqlstate::kInvalidParameter, "instance is empty or too long",
                "Use 1 to " + std::to_string(kLongestInstance) + " bytes.");
  }
  // Applications call this on every request: a fresh instance costs no lock and no write.
  if (options.sync_mode == "off" || (options.if_due && run::DueJobs(whole).empty())) {
    return call.ReturnRuns(SkippedRecords(whole));
  }
  const pg::Marker running(pg::LockSpace::kCall, group.name);
  return call.ReturnRuns(worker::RunInSession(run::SplitIntoAtomicRuns(whole.jobs, whole.instance),
                                              options, !group.is_atomic()));
}

TABLESYNC_FUNCTION(sync_start) {
  call.Admit();
  const Definition named = catalog::OpenDefinition(call.Require("name"), "job or group", NoLock);
  const job::Jobs jobs = job::JobsOf(named);
  if (run::AtomicRunsOf(jobs).empty()) {
    throw Error(sqlstate::kWrongState, named.Label() + " has nothing to run",
                "Add jobs to it, or fetch an instance with sync_get.");
  }
  pg::Call(PreventCommandIfReadOnly, "a sync");
  worker::Task task{.run_id = catalog::NextRunId(), .started_by = pg::RoleName(GetUserId())};
  task.allow_deletes = call.TakeFlag("allow_deletes");
  task.is_of_group = named.is_group;
  for (const job::Job& job : jobs) task.jobs.push_back(job.name());
  try {
    worker::StartTask(task, named.owner, [] { return true; });
  } catch (Error& error) {
    if (error.sqlstate == sqlstate::kUndefinedObject) error.hint = "Commit first, or use sync_run.";
    throw;
  }
  return Int64GetDatum(task.run_id);
}

TABLESYNC_FUNCTION(sync_wait) {
  call.Admit();
  const std::string run_id = call.Require("run_id");
  const pg::Value timeout = call.Take("timeout");
  const TimestampTz limit = timeout ? pg::AddInterval(GetCurrentTimestamp(), *timeout) : DT_NOEND;
  if (IsolationUsesXactSnapshot()) {
    throw Error(sqlstate::kWrongState, "sync_wait cannot see a run end at this isolation level",
                "Call it in READ COMMITTED.");
  }
  bool is_blocked = false;
  for (int64 polls = 1;; ++polls, pg::WaitForLatch(kPollMilliseconds)) {
    RunRecords records = catalog::LoadRun(std::stoll(run_id));
    std::erase_if(records, [](const auto& record) { return !catalog::ActsForOwner(record.owner); });
    const std::vector<catalog::Activity> activities = catalog::Activities();
    const bool is_active =
        std::any_of(activities.begin(), activities.end(), [&](const auto& activity) {
          return activity.run_id == std::stoll(run_id) && activity.pid != MyProcPid;
        });
    // Twice in a row, since a worker takes a moment to notice that a lock is free.
    if (!timeout && polls % kPollsPerLook == 0) {
      const bool was_blocked = std::exchange(is_blocked, WaitsForCaller(records));
      if (was_blocked && is_blocked) {
        throw Error(sqlstate::kDeadlock,
                    "run " + run_id + " waits for a lock that this session holds",
                    "Commit before you wait, or use sync_run.");
      }
    }
    if (records.empty() && !is_active) {
      throw Error(sqlstate::kUndefinedObject, "run " + run_id + " does not exist",
                  "Give the number that sync_start returned.");
    }
    const bool is_over =
        !records.empty() && std::none_of(records.begin(), records.end(), [](const auto& record) {
          return record.status == "running";
        });
    if (is_over || GetCurrentTimestamp() >= limit) return call.ReturnRuns(records);
  }
}

TABLESYNC_FUNCTION(sync_cancel) {
  call.Admit();
  const Definition named = catalog::OpenDefinition(call.Require("name"), "job or group", NoLock);
  std::set<std::string> names{named.name, named.group_name().value_or(named.name)};
  std::set<int> pids;
  for (const job::Job& job : job::JobsOf(named)) {
    names.insert(job.name());
    for (const int pid : catalog::LiveWorkerPids(job.name())) pids.insert(pid);
  }
  for (const std::string& name : names) {
    for (const int pid : pg::MarkedProcesses(pg::LockSpace::kCall, name)) pids.insert(pid);
  }
  for (const int pid : pids) kill(pid, SIGINT);
  return BoolGetDatum(!pids.empty());
}

}  // namespace tablesync::api
