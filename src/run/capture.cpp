#include "run/capture.h"

#include "catalog/outside_writes.h"

namespace tablesync::run {
namespace {

// Nothing for a job whose source has no log to read.
std::optional<source::Server> CapturedServer(const RunningJob& running, source::Sources& sources) {
  const std::optional<source::Server> server =
      source::DirectServerOf(core::JobSpec(running.definition().effective));
  return server && sources.NotesOf(*server).captures ? server : std::nullopt;
}

void ReadLog(const source::Server& server, const std::vector<OpenJob*>& jobs,
             source::Sources& sources) {
  source::ChangeLog& log = sources.Log(server);
  source::StoredPositions stored{.may_skip = true};
  auto others = catalog::CommittedPositions(server.name);
  std::size_t watched = 0;
  for (const OpenJob* job : jobs) {
    if (others) others->erase(job->name());
    if (!job->capture->table.obstacle.empty()) continue;
    if (const auto last_run = catalog::LoadCheckpoint(job->name(), "").captured) {
      stored.own.push_back(last_run->position);
      stored.may_skip &= job->capture->table.has_xids && last_run->snapshot.has_value();
    } else if (const Oid table = pg::FindRelation(job->plan.target);
               OidIsValid(table) && !target::WatchObstacle(table).empty()) {
      continue;  // it will save no position
    }
    ++watched;
  }
  if (others && !jobs.front()->options.is_dry &&
      pg::MarkedProcesses(pg::LockSpace::kFirstPosition, server.name).empty()) {
    stored.others.emplace();
    for (const auto& [name, position] : *others) stored.others->push_back(position);
  }
  log.Read(sources.Remote(server), stored);
  // Until we commit, other runs cannot see such a job's new position, and must not let the source
  // pass it.
  if (stored.own.size() < watched ||
      !std::all_of(stored.own.begin(), stored.own.end(),
                   [&](const auto& position) { return log.Covers(position); })) {
    pg::LockUntilCommit(pg::LockSpace::kFirstPosition, server.name, ShareLock);
  }
}

}  // namespace

std::string KindObstacle(const job::Job& job) {
  const core::JobSpec spec(job.definition.effective);
  if (job.DeleteModeWith(spec.policy) == core::DeleteMode::kAll) return "it reloads its target";
  if (spec.key_choice == core::Choice::kNone) return "it has no key";
  if (spec.cursor_choice == core::Choice::kNamed) return "it has a cursor";
  return job.HasInstances() ? "it has instances" : "";
}

SlotHolds PrepareLogs(const RunningJobs& jobs, source::Sources& sources) {
  SlotHolds holds;
  std::set<Oid> prepared;
  for (const RunningJob& running : jobs) {
    running.Phase("connecting", [&] {
      const std::optional<source::Server> server = CapturedServer(running, sources);
      if (!server || !KindObstacle(running.job).empty()) return;
      // A first position holds only if no other run moves the slot after our snapshot.
      if (!catalog::LoadCheckpoint(running.name(), "").captured)
        holds.try_emplace(server->oid, pg::LockSpace::kFirstPosition, server->name);
      if (!prepared.insert(server->oid).second) return;
      sources.Log(*server).Prepare(
          [&]() -> source::RemoteConnection& { return sources.Remote(*server); },
          /*may_set_up=*/!running.options.is_dry);
    });
  }
  return holds;
}

void ReadLogs(OpenJobs& jobs, source::Sources& sources) {
  std::map<Oid, std::vector<OpenJob*>> by_server;
  const auto read_targets = std::make_shared<std::set<Oid>>();
  for (OpenJob& job : jobs) {
    const source::Server* server = job.reader->DirectServer();
    if (server == nullptr || !sources.NotesOf(*server).captures) continue;
    job.capture = {.source = server->name, .table = {.obstacle = KindObstacle(job.job)}};
    if (!job.capture->table.obstacle.empty()) continue;
    job.read_targets = read_targets;
    job.Phase("capturing", [&] {
      source::ChangeLog& log = sources.Log(*server);
      job.capture->log = &log;
      job.capture->table = WatchSource(job.plan, *job.reader, log);
    });
    by_server[server->oid].push_back(&job);
  }
  for (const auto& entry : by_server) {
    const OpenJob& first = *entry.second.front();
    first.Phase("capturing",
                [&] { ReadLog(*first.reader->DirectServer(), entry.second, sources); });
  }
}

source::WatchedTable WatchSource(const job::Plan& plan, source::Reader& reader,
                                 source::ChangeLog& log) {
  if (plan.key.empty() || !plan.KeyIsUnique())
    return {.obstacle = "the source does not enforce the key",
            .remedy = "Give the job a key that has a unique index there."};
  return reader.Watch(log, plan.key, plan.chosen);
}

std::optional<read::Capture> WatchTarget(const OpenJob& job, const target::Target& target) {
  std::optional<read::Capture> capture = job.capture;
  if (!capture || !capture->table.obstacle.empty() || !capture->log->obstacle().empty())
    return capture;
  capture->target = target::WatchWrites(target);
  if (!capture->target.obstacle.empty()) return capture;  // the notes are for those that it serves
  const bool is_first = job.read_targets->insert(target.table.oid).second;
  if (!catalog::TakeOutsideWrites(target.table.oid)) return capture;
  catalog::ForgetCaptured(job.job.target());
  // A job that has already read this target will save its position as if nobody had written.
  if (!is_first) catalog::NoteOutsideWrite(target.table.oid);
  return capture;
}

bool IsRecheckDue(const OpenJob& job, const catalog::Checkpoint& checkpoint) {
  pg::Value every = job.definition().Option("recheck_every");
  if (!every && checkpoint.captured && job.capture && job.capture->log != nullptr)
    every = job.capture->log->DefaultRecheck();
  if (!every || !checkpoint.last_success || job.options.Resumes()) return false;
  return pg::AddInterval(checkpoint.compared_at.value_or(job.definition().defined_at), *every) <=
         GetCurrentTimestamp();
}

}  // namespace tablesync::run
