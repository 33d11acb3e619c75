#include "job/job.h"

#include "pg/citus.h"
#include "pg/session.h"

namespace tablesync::job {

using core::Error;
namespace sqlstate = core::sqlstate;

Job::Job(catalog::Definition job, std::optional<catalog::Definition> its_group)
    : definition(std::move(job)), group(std::move(its_group)) {
  const auto setting = catalog::FindTableSetting(target());
  if (!setting) return;
  const Oid setter = pg::FindRole(setting->owner);
  if (!OidIsValid(setter) || !pg::Call(has_privs_of_role, setter, pg::FindRole(definition.owner))) {
    if (OidIsValid(setter) && !catalog::HasInherited(definition)) return;
    former_setter = setting->owner;
  }
  table = setting->options;
}

void Job::RequireSetter() const {
  if (!former_setter) return;
  const bool exists = OidIsValid(pg::FindRole(*former_setter));
  throw Error(exists ? sqlstate::kNoPrivilege : sqlstate::kUndefinedObject,
              "role " + core::Quoted(*former_setter) + ", which made the settings of " + target() +
                  (exists ? ", may no longer change this job" : ", no longer exists"),
              "Check them in sync_tables, and take them over with sync_set_table(" +
                  core::Literal(target()) + ").");
}

pg::Value Job::Inherited(const std::string& option) const {
  if (pg::Value own = definition.Option(option)) return own;
  if (pg::Value of_table = core::Find(table, option)) return of_table;
  return group ? group->Option(option) : std::nullopt;
}

Level Job::LevelOf(const std::string& option) const {
  if (definition.Option(option)) return Level::kJob;
  if (table.contains(option)) return Level::kTable;
  return group ? Level::kGroup : Level::kJob;
}

Oid OwnerOf(const catalog::Definition& job) {
  const Oid owner = pg::FindRole(job.owner);
  if (OidIsValid(owner)) return owner;
  throw Error(sqlstate::kUndefinedObject,
              job.Label() + ": its owner " + core::Quoted(job.owner) + " no longer exists",
              "A superuser can take it over by altering it, or drop it.");
}

Job JobOf(const catalog::Definition& job) {
  const pg::Value group = job.group_name();
  return {job, group ? catalog::FindDefinition(*group) : std::nullopt};
}

Jobs JobsOf(const catalog::Definition& definition) {
  if (!definition.is_group) return {JobOf(definition)};
  Jobs jobs;
  for (catalog::Definition& job : catalog::JobsOfGroup(definition.name))
    jobs.emplace_back(std::move(job), definition);
  return jobs;
}

core::Options FixedSettings(const catalog::Definition& job) {
  core::Options settings{
      {"search_path",
       "pg_catalog, " + job.search_path + (job.search_path.empty() ? "" : ", ") + "pg_temp"},
      {"TimeZone", job.time_zone()},
      {"DateStyle", "ISO, MDY"},
      {"IntervalStyle", "postgres"},
      {"extra_float_digits", "3"},
      {"bytea_output", "hex"},
      {"standard_conforming_strings", "on"},
      {"array_nulls", "on"},
      {"xmloption", "content"},
      {"row_security", "on"},
      {"synchronize_seqscans", "off"},  // a comparison is fastest in the order of storage
      {"jit", "off"}};
  // A stored amount of money has the decimals of this locale, so a caller's SET must not count.
  const std::string monetary = pg::Call(GetConfigOptionResetString, "lc_monetary");
  if (monetary != pg::Call(GetConfigOption, "lc_monetary", false, false))
    settings["lc_monetary"] = monetary;
  settings.merge(pg::CitusSettings());
  return settings;
}

}  // namespace tablesync::job
