#include "define/job.h"

#include "catalog/checkpoints.h"
#include "catalog/turns.h"
#include "define/capture.h"
#include "define/definition.h"
#include "define/job_checks.h"
#include "job/column_options.h"
#include "job/job.h"
#include "pg/session.h"
#include "run/due.h"

namespace tablesync::define {
namespace {

using catalog::Definition;
using core::Error;
using core::Invalidates;
using core::Options;
namespace sqlstate = core::sqlstate;

// A start_value that was not given comes and goes with the target's other jobs, and is no change.
Options WithoutDefaultStart(const Definition& job) {
  Options options = job.effective;
  if (!job.given.contains("start_value")) options.erase("start_value");
  return options;
}

bool ReadsWithSql(const Options& options) { return core::HasSql(options, /*shaping_rows=*/true); }

// A job has one search_path for all of its SQL. New SQL is meant under the caller's, but a new
// after_sql must not point the names of an old query at other tables.
std::string SearchPathAfter(const Definition& before, const std::string& callers,
                            const Options& given, const Options& changed) {
  if (ReadsWithSql(changed)) return callers;
  if (!core::HasSql(changed, /*shaping_rows=*/false)) return before.search_path;
  const bool keeps_sql =
      ReadsWithSql(given) || (given.contains("transform") && !changed.contains("transform"));
  if (!keeps_sql || before.search_path.empty()) return callers;
  const core::Names known = core::ParseList(before.search_path, "search_path");
  std::string path = before.search_path;
  for (const std::string& schema : core::ParseList(callers, "search_path")) {
    if (!core::Contains(known, schema)) path += ", " + core::Identifier(schema);
  }
  return path;
}

void Invalidate(const Definition& before, const Definition& after) {
  Invalidates most = core::InvalidatedBy(WithoutDefaultStart(before), WithoutDefaultStart(after));
  // The same text may now read other tables. Schemas that are only added at the end change nothing.
  const bool finds_same_names = (after.search_path + ",").starts_with(before.search_path + ",");
  if (!finds_same_names && ReadsWithSql(after.given) && !after.given.contains("server")) {
    most = std::max(most, Invalidates::kWatermark);
  }
  switch (most) {
    case Invalidates::kNothing:
      break;
    case Invalidates::kXidState:
      catalog::ForgetShortcuts(after.name);
      break;
    case Invalidates::kWatermark:
      catalog::StartOver(after.name, std::nullopt);
      break;
    case Invalidates::kCheckpoint:
      catalog::DeleteCheckpoints(after.name, std::nullopt);
      catalog::ForgetUnusedTurns(before.target(), std::nullopt);
      break;
  }
}

// Names are resolved once, under the caller's search_path.
void QualifyNames(Options& given) {
  if (given.contains("source")) {
    const core::QualifiedName source = pg::ResolveName(given["source"]);
    pg::RequireRelation(source);
    given["source"] = pg::DisplayName(source);
  }
  if (given.contains("target")) given["target"] = pg::DisplayName(pg::ResolveName(given["target"]));
  if (given.contains("server")) given["server"] = core::Trim(given["server"]);
}

std::optional<Definition> JoinGroup(Definition& job, bool is_new) {
  if (!job.given.contains("job_group")) return std::nullopt;
  const Definition group = catalog::OpenDefinition(job.given["job_group"], "group", ShareLock);
  job.given["job_group"] = group.name;
  if (is_new) job.owner = group.owner;
  if (job.owner != group.owner) {
    throw Error(sqlstate::kInvalidParameter,
                job.Label() + " and " + group.Label() + " have different owners",
                "A group runs as one role: also give owner => " + core::Literal(group.owner) + ".");
  }
  return group;
}

}  // namespace

void DefineJob(const std::string& name, const std::optional<Definition>& previous, Options given,
               const Options& changed, source::Sources& sources) {
  Definition job = StartDefinition(name, false, previous);
  if (previous) job.search_path = SearchPathAfter(*previous, job.search_path, given, changed);
  // Such a change needs no source, so a job can be paused while its source is down. A call that
  // names the target again, as sync_create_job always does, is checked in full.
  const bool is_timing_only = previous && !changed.contains("target") &&
                              job.search_path == previous->search_path &&
                              core::InvalidatedBy(previous->given, given) == Invalidates::kNothing;
  job.given = std::move(given);
  if (!is_timing_only) {
    core::CheckOptions(job.given);
    for (const char* option : {"rename", "transform"})
      job::SetColumnObject(job.given, option,
                           job::ParseColumnObject(core::Find(job.given, option), option));
    QualifyNames(job.given);
  }
  const std::optional<Definition> group = JoinGroup(job, !previous || previous->owner != job.owner);
  job.effective = is_timing_only ? previous->effective : job.given;
  SetTiming(job, previous);
  if (!is_timing_only) {
    const pg::RoleSwitch owner(job::OwnerOf(job));
    CheckAgainstSource(job, previous, group, sources);
  }
  // A job that is continuous already can be paused while its source is down.
  if (!is_timing_only || !run::IsContinuous(job::JobOf(*previous)))
    CheckContinuous({job, group}, sources);
  catalog::SaveDefinition(job);
  if (previous) Invalidate(*previous, job);
}

}  // namespace tablesync::define
