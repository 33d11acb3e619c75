#include "define/definition.h"

#include "catalog/progress.h"
#include "core/job_options.h"
#include "define/timing_options.h"
#include "pg/named_locks.h"
#include "pg/session.h"

namespace tablesync::define {

using catalog::Definition;
using core::Error;
using core::Options;
namespace sqlstate = core::sqlstate;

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
    if (!option.IsTiming() && name != "time_zone") continue;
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

}  // namespace tablesync::define
