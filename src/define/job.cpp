#include "define/job.h"

#include "catalog/checkpoints.h"
#include "catalog/managed.h"
#include "catalog/progress.h"
#include "catalog/turns.h"
#include "define/cursor_options.h"
#include "define/job_checks.h"
#include "define/timing_options.h"
#include "pg/session.h"
#include "read/open_source.h"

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

void Invalidate(const Definition& before, const Definition& after) {
  switch (core::InvalidatedBy(WithoutDefaultStart(before), WithoutDefaultStart(after))) {
    case Invalidates::kNothing:
      break;
    case Invalidates::kXidState:
      catalog::ForgetXids(after.name);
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
                "A group runs as one role: create the job again with this job_group.");
  }
  return group;
}

}  // namespace

std::optional<Definition> ClaimName(const std::string& name, bool is_group, bool replace) {
  if (name.empty() || name.size() > catalog::kLongestJobName) {
    throw Error(name.empty() ? sqlstate::kInvalidParameter : sqlstate::kNameTooLong,
                std::string("the name is ") + (name.empty() ? "empty" : "too long"),
                "Use 1 to " + std::to_string(catalog::kLongestJobName) + " bytes.");
  }
  const auto refuse_unless_replacing = [&]() -> bool {
    const std::optional<Definition> existing = catalog::FindDefinition(name);
    if (!existing || (replace && existing->is_group == is_group)) return existing.has_value();
    throw Error(sqlstate::kDuplicateObject, existing->Label() + " already exists",
                existing->is_group == is_group
                    ? "Add replace => true to redefine it."
                    : "Jobs and groups share their names: choose another.");
  };
  if (!refuse_unless_replacing()) {
    pg::LockUntilCommit(pg::LockSpace::kDefinition, name, ExclusiveLock);
    if (!refuse_unless_replacing()) return std::nullopt;
  }
  return catalog::OpenDefinition(name, is_group ? "group" : "job", ExclusiveLock);
}

Definition StartDefinition(const std::string& name, bool is_group,
                           const std::optional<Definition>& previous) {
  const bool keeps_owner = previous && OidIsValid(pg::FindRole(previous->owner));
  Definition definition{.name = name,
                        .is_group = is_group,
                        .owner = keeps_owner ? previous->owner : pg::RoleName(GetUserId())};
  // The schemas themselves: "$user" and pg_temp would mean something else for another caller.
  const pg::Value path = pg::ExecutePrepared(R"(
      SELECT pg_catalog.string_agg(pg_catalog.quote_ident(name), ', ')
      FROM pg_catalog.unnest(pg_catalog.current_schemas(false)) name
      WHERE NOT pg_catalog.starts_with(name, 'pg_'))")
                             .Single();
  definition.search_path = path.value_or("");
  return definition;
}

void SetTiming(Definition& definition, const std::optional<Definition>& previous) {
  CheckTiming(definition.given);
  Options& effective = definition.effective;
  for (const core::JobOption& option : core::JobOptions()) {
    const std::string& name = option.name;
    if (option.invalidates != Invalidates::kNothing && name != "time_zone") continue;
    effective.erase(name);
    if (definition.given.contains(name)) effective[name] = definition.given[name];
  }
  // Fixed now, because stored values would otherwise change with the server's setting.
  if (!effective.contains("time_zone")) {
    const pg::Value group = core::Find(definition.given, "job_group");
    if (previous && !previous->given.contains("time_zone")) {
      effective["time_zone"] = previous->time_zone();
    } else {
      effective["time_zone"] =
          group ? catalog::FindDefinition(*group)->time_zone() : catalog::ServerTimeZone();
    }
  }
  if (definition.is_group) return;
  effective["retries"] = std::to_string(core::Count(effective, "retries", 0).value_or(3));
  effective.emplace("enabled", "true");
}

void DefineJob(const std::string& name, const std::optional<Definition>& previous, Options given,
               const Options& changed, source::Sources& sources) {
  Definition job = StartDefinition(name, false, previous);
  const bool has_new_sql =
      changed.contains("query") || changed.contains("filter") || changed.contains("after_sql");
  if (previous && !has_new_sql) job.search_path = previous->search_path;
  // Such a change needs no source, so a job can be paused while its source is down.
  const bool is_timing_only = previous && !changed.contains("target") &&
                              core::InvalidatedBy(previous->given, given) == Invalidates::kNothing;
  job.given = std::move(given);
  if (!is_timing_only) {
    const core::JobSpec consistent(job.given);
    QualifyNames(job.given);
  }
  const std::optional<Definition> group = JoinGroup(job, !previous || previous->owner != job.owner);
  job.effective = is_timing_only ? previous->effective : job.given;
  SetTiming(job, previous);
  if (!is_timing_only) {
    const pg::RoleSwitch owner(job::OwnerOf(job));
    CheckAgainstSource(job, previous, group, sources);
  }
  catalog::SaveDefinition(job);
  if (previous) Invalidate(*previous, job);
}

void ResetCheckpoint(const job::Job& job, const pg::Value& watermark, const pg::Value& instance) {
  if (instance && !job.HasInstances()) {
    throw Error(sqlstate::kInvalidParameter, job.definition.Label() + " has no instances",
                "Leave instance out.");
  }
  if (watermark && job.definition.Option("cursor") == "none") {
    throw Error(sqlstate::kInvalidParameter,
                job.definition.Label() + " has no cursor, and so no watermark",
                "Leave watermark out, or give the job a cursor.");
  }
  if (!watermark && job.HasInstances()) {
    catalog::StartOver(job.name(), instance);
    return;
  }
  if (job.HasInstances() && !instance) {
    throw Error(sqlstate::kInvalidParameter,
                job.definition.Label() + " has a watermark for each instance",
                "Say which, with instance.");
  }
  catalog::Checkpoint checkpoint = catalog::LoadCheckpoint(job.name(), instance.value_or(""));
  checkpoint.StartOver();
  if (watermark) {
    const pg::RoleSwitch owner(job::OwnerOf(job.definition));
    const pg::Settings settings(job::FixedSettings(job.definition));
    source::Sources sources(catalog::NotesOfServer);
    const auto reader = read::Connect(job.definition, sources, instance);
    const job::Plan plan =
        read::Describe(job.definition, *reader, instance, read::ForeignTable::kLeave);
    checkpoint.watermark = CursorValue(plan.CursorType(), *watermark, "watermark");
    checkpoint.starts_over = false;
    checkpoint.had_rows = false;  // the watermark holds even if the target was emptied for it
  }
  catalog::SaveCheckpoint(job.name(), instance.value_or(""), checkpoint);
}

}  // namespace tablesync::define
