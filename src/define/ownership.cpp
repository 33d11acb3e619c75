#include "define/ownership.h"

#include "catalog/owners.h"
#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/session.h"

namespace tablesync::define {
namespace {

using core::Error;
using core::Quoted;
namespace sqlstate = core::sqlstate;

Oid RequireNewOwner(const std::string& typed) {
  Oid role = pg::FindRole(core::Trim(typed));
  if (!OidIsValid(role) && typed.find('"') == std::string::npos)
    role = pg::FindRole(core::Lower(core::Trim(typed)));
  if (!OidIsValid(role) && core::Trim(typed).starts_with('"'))
    role = pg::FindRole(pg::SplitName(typed).front());
  if (!OidIsValid(role)) {
    throw Error(sqlstate::kUndefinedObject, "role " + Quoted(typed) + " does not exist",
                "In psql, \\du lists the roles.");
  }
  const std::string name = pg::RoleName(role);
  if (!pg::Call(pg::compat::MaySetRole, role)) {
    throw Error(sqlstate::kNoPrivilege, "permission denied to hand over to role " + Quoted(name),
                "You must be able to SET ROLE to it.");
  }
  if (!pg::Call(pg::compat::MayUseSchema, pg::Call(get_namespace_oid, "tablesync", false), role,
                ACL_USAGE)) {
    throw Error(sqlstate::kNoPrivilege, "role " + Quoted(name) + " may not use pg_tablesync",
                "It needs GRANT USAGE ON SCHEMA tablesync.");
  }
  return role;
}

// A table's settings hold only for jobs that their owner could change, so they go with the last
// job. A superuser's stay, since they also hold for the jobs that others may add.
void HandOverSettings(const std::string& target, const std::string& from, const std::string& to) {
  const auto setting = catalog::FindTableSetting(target);
  if (!setting || setting->owner != from || pg::Call(superuser_arg, pg::FindRole(from))) return;
  const catalog::Definitions jobs = catalog::JobsOfTarget(target);
  if (std::all_of(jobs.begin(), jobs.end(), [&](const auto& job) { return job.owner == to; }))
    catalog::SaveTableSetting(target, {.owner = to, .options = setting->options});
}

}  // namespace

catalog::Definition HandOver(const catalog::Definition& definition, const std::string& typed_role,
                             const pg::Value& group) {
  const std::string owner = pg::RoleName(RequireNewOwner(typed_role));
  if (group && catalog::OpenDefinition(*group, "group", ShareLock).owner != owner) {
    throw Error(sqlstate::kInvalidParameter,
                definition.Label() + " runs as the owner of group " + Quoted(*group),
                "Hand the group over, with sync_alter_group.");
  }
  catalog::Definitions all{definition};
  for (const catalog::Definition& job : catalog::JobsOfGroup(definition.name))
    all.push_back(catalog::OpenDefinition(job.name, "job", ExclusiveLock));
  for (catalog::Definition& each : all) {
    each.owner = owner;
    catalog::SaveDefinition(each);
    if (each.is_group) continue;
    catalog::HandOverRuns(each.name, owner);
    HandOverSettings(each.target(), definition.owner, owner);
  }
  return all.front();
}

}  // namespace tablesync::define
