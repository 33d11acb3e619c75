#include "define/group.h"

#include "catalog/managed.h"
#include "define/capture.h"
#include "define/definition.h"

namespace tablesync::define {

using catalog::Definition;
using core::Error;
using core::Options;
namespace sqlstate = core::sqlstate;

void DefineGroup(const std::string& name, const std::optional<Definition>& previous,
                 Options given) {
  Definition group = StartDefinition(name, true, previous);
  if (given.contains("root")) given["root"] = core::Trim(given["root"]);
  group.effective = group.given = std::move(given);
  group.effective.emplace("atomic", "true");
  group.effective.emplace("delete_instance_if_not_exists", "false");
  SetTiming(group, previous);
  if (group.deletes_missing_instances() && !group.root()) {
    throw Error(sqlstate::kInvalidParameter, "delete_instance_if_not_exists needs a root",
                "Name the job whose row decides whether an instance exists.");
  }
  const catalog::Definitions jobs = catalog::JobsOfGroup(name);
  if (!jobs.empty() && previous && previous->root().has_value() != group.root().has_value()) {
    throw Error(sqlstate::kWrongState,
                group.Label() + " has jobs, so it cannot gain or lose a root",
                "Create a new group with the root first, and then its jobs.");
  }
  if (previous && previous->Option("schedule") != group.Option("schedule")) {
    source::Sources sources(catalog::NotesOfServer);
    for (const Definition& job : jobs) CheckContinuous({job, group}, sources);
  }
  catalog::SaveDefinition(group);
  for (Definition job : jobs) {
    if (job.owner == group.owner) continue;
    job.owner = group.owner;  // a superuser has taken over from a role that is gone
    catalog::SaveDefinition(job);
  }
}

void DropGroup(const Definition& group) {
  const catalog::Definitions jobs = catalog::JobsOfGroup(group.name);
  for (const Definition& job : jobs) {
    catalog::DeleteDefinition(catalog::OpenDefinition(job.name, "job", ExclusiveLock).name);
  }
  catalog::DeleteDefinition(group.name);
  if (!jobs.empty())
    pg::Notice("also dropped its " + std::to_string(jobs.size()) + " job(s); their targets remain");
}

}  // namespace tablesync::define
