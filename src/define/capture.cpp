#include "define/capture.h"

#include "catalog/checkpoints.h"
#include "catalog/managed.h"
#include "define/source_users.h"
#include "job/scope_key.h"
#include "pg/session.h"
#include "run/capture.h"
#include "run/describe.h"
#include "run/due.h"
#include "target/write_watch.h"

namespace tablesync::define {
namespace {

using core::Error;
using core::Quoted;
namespace sqlstate = core::sqlstate;

constexpr int kInspectionMilliseconds = 3000;

// Random, since other warehouses may read the same source.
std::string NewSlotName() {
  std::string bytes(8, '\0');
  if (!pg_strong_random(bytes.data(), bytes.size()))
    throw Error(sqlstate::kInternal, "no random numbers are available");
  return "tablesync_" + core::Hex(bytes);
}

}  // namespace

void ChooseCapture(const pg::Value& capture, const pg::Value& publication,
                   const std::optional<source::ServerNotes>& stored, const source::Driver& driver,
                   source::ServerNotes& notes) {
  notes.captures = capture ? core::ParseKeyword(*capture, {"none", "log"}, "capture") == 1
                           : stored && stored->captures;
  notes.publication =
      publication ? core::Trim(*publication) : (stored ? stored->publication : "tablesync");
  notes.slot = stored && !stored->slot.empty() ? stored->slot : NewSlotName();
  pg::CheckNameLength(notes.publication, "publication");
  if (notes.publication.empty() || notes.publication.find('\\') != std::string::npos) {
    throw Error(sqlstate::kInvalidParameter, "invalid publication " + Quoted(notes.publication),
                "Give its name as the source spells it, without quotes or backslashes.");
  }
  if (notes.captures && driver.open_log == nullptr)
    throw Error(sqlstate::kNotSupported, "the log of " + driver.product + " cannot be read",
                "Leave capture out.");
}

void RequireLog(const source::Server& server, source::Sources& sources) {
  const core::Names missing = sources.Log(server).Inspect(sources.Remote(server)).missing;
  if (missing.empty()) return;
  throw Error(sqlstate::kWrongState,
              "the log of source " + Quoted(server.name) + " cannot be read yet",
              "Make those changes on the source, or leave capture out.",
              "It needs:\n" + core::Join(missing, "\n"));
}

void GiveUpLog(const source::Server& server) {
  source::Sources sources(catalog::NotesOfServer);
  try {
    pg::Subtransaction([&] { sources.Log(server).TearDown(); });
  } catch (const Error& error) {
    if (error.IsCancel()) throw;
    pg::Warn(
        "the slot of source " + Quoted(server.name) + " could not be dropped: " + error.message,
        "On the source, run SELECT pg_drop_replication_slot(" +
            core::Literal(sources.NotesOf(server).slot) + ").",
        error.detail);
  }
}

void CheckContinuous(const job::Job& job, source::Sources& sources) {
  if (!run::IsContinuous(job)) return;
  const auto refuse = [&](const std::string& why, const std::string& remedy) {
    throw Error(sqlstate::kWrongState,
                job.definition.Label() + " cannot be continuous, since " + why,
                core::Trim(remedy + " Or give it an interval as its schedule."));
  };
  const pg::RoleSwitch owner(job::OwnerOf(job.definition));
  const pg::Settings settings(job::FixedSettings(job.definition));
  const std::optional<source::Server> server =
      source::DirectServerOf(core::JobSpec(job.definition.effective));
  if (!server)
    refuse("it does not read a source's table directly",
           "Name a table of a source, without query or transport.");
  if (!sources.NotesOf(*server).captures) {
    throw core::OptionError(sqlstate::kWrongState,
                            job.definition.Label() +
                                " cannot be continuous, since the log of source " +
                                Quoted(server->name) + " is not read",
                            "Call sync_add_source with capture => 'log' and replace => true.");
  }
  if (const std::string obstacle = run::KindObstacle(job); !obstacle.empty())
    refuse(obstacle, "The log serves a job with a key and no cursor, in any mode but full.");
  for (const catalog::Definition& other : job::JobsSharingRows(job.definition)) {
    if (other.group_name() == job.definition.group_name() && run::IsContinuous({other, job.group}))
      refuse("it would share its rows with " + other.Label(),
             "Give each of them constants of its own.");
  }

  if (const Oid target = pg::FindRelation(pg::ResolveName(job.target())); OidIsValid(target)) {
    if (const std::string obstacle = target::WatchObstacle(target); !obstacle.empty())
      refuse(obstacle, "Give the job a plain table that its owner owns.");
  }

  source::Reader reader(job.definition.effective, sources, std::nullopt);
  run::Described described{.job = job.definition, .known = catalog::LoadKnownShape(job.name())};
  run::Describe(described, reader);
  source::ChangeLog& log = sources.Log(*server);
  const source::WatchedTable watched =
      run::WatchSource(run::PlanJob(described, reader, std::nullopt), reader, log);
  if (!watched.obstacle.empty()) refuse(watched.obstacle, watched.remedy);
}

void RefuseContinuousJobs(const source::Server& server) {
  for (const auto& [table, name] : UsersOf(server)) {
    if (!run::IsContinuous(job::JobOf(*catalog::FindDefinition(name)))) continue;
    throw Error(sqlstate::kDependentObjects,
                "job " + Quoted(name) + " is continuous, and needs the log of source " +
                    Quoted(server.name),
                "Give it another schedule first.");
  }
}

source::LogState InspectLog(const source::Server& server) {
  source::LogState state;
  const pg::Deadline deadline(
      TimestampTzPlusMilliseconds(GetCurrentTimestamp(), kInspectionMilliseconds));
  try {
    pg::Subtransaction([&] {
      const pg::RoleSwitch owner(pg::Call(GetForeignServer, server.oid)->owner);
      source::Sources sources(catalog::NotesOfServer);
      state = sources.Log(server).Inspect(sources.Remote(server));
    });
  } catch (const Error& error) {
    if (error.IsCancel() && !deadline.Fired()) throw;
    return {.problem = error.sqlstate.starts_with("28") ? "its owner cannot log in"
                                                        : "it cannot be reached"};
  }
  if (state.is_not_set_up && !catalog::HasCaptured(server.name)) state.problem.clear();
  if (!state.missing.empty()) state.problem = "it needs: " + core::Join(state.missing, " ");
  return state;
}

}  // namespace tablesync::define
