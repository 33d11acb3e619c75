#include "worker/job_worker.h"

#include "catalog/version.h"
#include "define/new_tables.h"
#include "pg/session.h"
#include "worker/continuous.h"
#include "worker/shared.h"
#include "worker/spawn.h"

namespace tablesync::worker {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

struct Work {
  run::AtomicRun atomic_run;
  run::Report report;
};

std::string FormatTask(const Task& task) {
  const auto flag = [](bool value) { return value ? "true" : "false"; };
  return pg::ToJson({{"run_id", std::to_string(task.run_id)},
                     {"jobs", core::FormatList(task.jobs)},
                     {"started_by", task.started_by},
                     {"is_scheduled", flag(task.is_scheduled)},
                     {"is_continuous", flag(task.is_continuous)},
                     {"is_lasting", flag(task.is_lasting)},
                     {"retry", std::to_string(task.retry)},
                     {"allow_deletes", flag(task.allow_deletes)},
                     {"is_of_group", flag(task.is_of_group)},
                     {"started_at", std::to_string(task.started_at)}});
}

Task ParseTask(const std::string& json) {
  const core::Options fields = pg::FromJson(json);
  const auto flag = [&](const char* name) { return core::Flag(fields, name, false); };
  return {.run_id = std::stoll(fields.at("run_id")),
          .jobs = core::ParseList(fields.at("jobs"), "jobs"),
          .started_by = fields.at("started_by"),
          .is_scheduled = flag("is_scheduled"),
          .is_continuous = flag("is_continuous"),
          .is_lasting = flag("is_lasting"),
          .retry = std::stoi(fields.at("retry")),
          .allow_deletes = flag("allow_deletes"),
          .is_of_group = flag("is_of_group"),
          .started_at = std::stoll(fields.at("started_at"))};
}

bool CanLogIn(Oid role) {
  return pg::ExecutePrepared(
             "SELECT FROM pg_catalog.pg_roles WHERE oid = $1::pg_catalog.oid AND rolcanlogin",
             {std::to_string(role)})
             .processed > 0;
}

// Logs the jobs as running.
std::vector<Work> Divide(const job::Jobs& jobs, const Task& task, int64 worker) {
  std::vector<Work> work;
  for (run::AtomicRun& atomic_run : run::AtomicRunsOf(jobs)) {
    run::Report report(atomic_run.jobs, atomic_run.instance, task.run_id, task.started_by);
    for (catalog::RunRecord& record : report.records) {
      record.worker = worker;
      record.retry = task.retry;
    }
    run::Log(report.records);
    work.push_back({.atomic_run = std::move(atomic_run), .report = std::move(report)});
  }
  return work;
}

// After the reply to our starter, which must not wait for a source. Returns the new work, if the
// group's jobs have changed.
std::optional<std::vector<Work>> FollowTables(const std::vector<Work>& work, const Task& task) {
  const job::Job& first = work.front().atomic_run.jobs.front();
  if (!first.group) return std::nullopt;  // it has just left, or its starter has yet to commit
  const catalog::Definition& group = *first.group;
  std::set<std::string> known;
  std::set<std::string> running;
  for (const catalog::Definition& job : catalog::JobsOfGroup(group.name)) known.insert(job.name);
  if (!define::FollowTables(group)) return std::nullopt;
  for (const Work& each : work) {
    for (catalog::RunRecord record : each.report.records) {
      if (catalog::FindDefinition(record.job)) {
        running.insert(record.job);
        continue;
      }
      record.status = "skipped";
      record.strategy = "its table is gone";
      run::Log({record});
    }
  }
  job::Jobs jobs = job::JobsOf(group);
  std::erase_if(jobs, [&](const job::Job& job) {
    return known.contains(job.name()) && !running.contains(job.name());
  });
  return Divide(jobs, task, work.front().report.records.front().worker);
}

std::vector<Work> Begin(const Task& task) {
  job::Jobs jobs;
  for (const std::string& name : task.jobs) {
    const auto job = catalog::IsCurrent() ? catalog::FindDefinition(name) : std::nullopt;
    if (!job)
      throw Error(sqlstate::kUndefinedObject,
                  "job " + core::Quoted(name) + " is not committed yet");
    jobs.push_back(job::JobsOf(*job).front());
  }
  std::vector<Work> work = Divide(jobs, task, catalog::BecomeLiveWorker());
  const catalog::Definition& first = jobs.front().definition;
  pg::Call(
      pgstat_report_appname,
      ("pg_tablesync: " + (jobs.size() > 1 ? first.group_name().value_or(first.name) : first.name))
          .c_str());
  return work;
}

// The job stays due, and the scheduler soon starts it again.
void PutOff(Work& work) {
  work.report.Retry();
  for (catalog::RunRecord& record : work.report.records) {
    record.status = "skipped";
    record.was_fresh = true;
    record.strategy = catalog::kPutOff;
    catalog::ForgetPutOffRuns(record.job);
  }
  run::Log(work.report.records);
}

// Returns what made it fail, if anything did.
std::optional<Error> RunToEnd(Work& work, const Task& task, source::Pool* connections) {
  run::RunOptions options{.allow_deletes = task.allow_deletes,
                          .is_of_group = task.is_of_group,
                          .is_scheduled = task.is_scheduled,
                          .keeps_others_waiting = task.is_scheduled,
                          .started_at = task.started_at,
                          .sync_mode = "on",
                          .in_chunks = true,
                          .kept_connections = connections};
  run::Waiting waiting;
  for (;;) {
    run::Outcome outcome;
    try {
      pg::Transaction([&] { outcome = run::RunAtomically(work.atomic_run, options, work.report); });
      if (outcome.blocked && task.is_scheduled && !BecomeLasting(/*insists=*/false)) {
        pg::Transaction([&] { PutOff(work); });
        return std::nullopt;
      }
      // In a transaction of its own, which ends those that wrappers have at their sources.
      if (outcome.blocked)
        pg::Transaction([&] {
          outcome.error = waiting.Await(*outcome.blocked, work.atomic_run, options, work.report);
        });
    } catch (const Error& error) {
      return error;
    }
    if (outcome.error) return outcome.error;
    if (outcome.blocked) continue;
    work.report.Commit();
    if (!outcome.chunk_rows) return std::nullopt;
    options.rows_of_earlier_chunks =
        options.rows_of_earlier_chunks.value_or(0) + *outcome.chunk_rows;
  }
}

void Fail(Work& work, const Error& error) {
  work.report.Fail(error);
  if (error.IsCancel()) {
    for (catalog::RunRecord& record : work.report.records) record.retry = -1;
  }
  const pg::HeldInterrupts held;
  pg::Transaction([&] { run::Log(work.report.records); });
  pg::Warn(error.message, error.hint, error.detail);
}

}  // namespace

void StartTask(const Task& task, const std::string& owner,
               const std::function<bool()>& keep_waiting) {
  // A role that cannot log in is switched to, as in a run that another role starts.
  const Oid role = pg::FindRole(owner);
  SpawnWorker({.main_function = "tablesync_worker_main",
               .name = "worker",
               .role = CanLogIn(role) ? role : InvalidOid,
               .task = FormatTask(task)},
              keep_waiting);
}

extern "C" PGDLLEXPORT void tablesync_worker_main(Datum argument) {
  pg::Entry([&] {
    ReceivedRequest request(argument);
    Task task{};
    std::vector<Work> work;
    const bool has_begun = request.Reply([&] {
      pg::Transaction([&] {
        task = ParseTask(request.task());
        NoticeExit(task.is_scheduled);
        if (task.is_lasting) BecomeLasting(/*insists=*/true);
        work = Begin(task);
      });
    });
    if (has_begun && task.is_continuous) {
      RunContinuously(work.front().atomic_run, work.front().report);
      return;
    }
    std::optional<Error> ends_all;  // an error that fails the rest of the work too
    try {
      std::optional<std::vector<Work>> followed;
      if (has_begun && !work.empty() && task.is_of_group)
        pg::Transaction([&] { followed = FollowTables(work, task); });
      if (followed) work = std::move(*followed);
    } catch (const Error& error) {
      ends_all = error;
    }
    source::Pool connections(/*is_kept=*/false);
    for (std::size_t i = 0; has_begun && i < work.size(); ++i) {
      const TimestampTz now = GetCurrentTimestamp();
      for (catalog::RunRecord& record : work[i].report.records) record.started_at = now;
      const std::optional<Error> error =
          ends_all ? ends_all : RunToEnd(work[i], task, work.size() > 1 ? &connections : nullptr);
      if (error) Fail(work[i], *error);
      if (error && error->IsCancel()) ends_all = error;
    }
  });
}

}  // namespace tablesync::worker
