#include "sync/job.h"

#include "pg/session.h"

namespace tablesync::sync {

using core::Error;
namespace sqlstate = core::sqlstate;

Job::Job(catalog::Definition job, std::optional<catalog::Definition> its_group)
    : definition(std::move(job)),
      group(std::move(its_group)),
      table(catalog::TableOptionsFor(definition)) {}

pg::Value Job::Inherited(const std::string& option) const {
  if (pg::Value own = definition.Option(option)) return own;
  if (pg::Value of_table = core::Find(table, option)) return of_table;
  return group ? group->Option(option) : std::nullopt;
}

std::string Job::Origin(const std::string& option) const {
  if (definition.Option(option)) return "job " + name();
  if (table.contains(option)) return "table " + target();
  return group ? "group " + group->name : "job " + name();
}

Oid OwnerOf(const catalog::Definition& job) {
  const Oid owner = pg::FindRole(job.owner);
  if (OidIsValid(owner)) return owner;
  throw Error(sqlstate::kUndefinedObject,
              job.Label() + ": its owner " + core::Quoted(job.owner) + " no longer exists",
              "A superuser can take it over by altering it, or drop it.");
}

Jobs JobsOf(const catalog::Definition& definition) {
  Jobs jobs;
  if (definition.is_group) {
    for (catalog::Definition& job : catalog::JobsOfGroup(definition.name)) {
      jobs.emplace_back(std::move(job), definition);
    }
  } else {
    const pg::Value group = definition.Option("job_group");
    jobs.emplace_back(definition, group ? catalog::FindDefinition(*group) : std::nullopt);
  }
  return jobs;
}

}  // namespace tablesync::sync
