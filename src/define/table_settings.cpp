#include "define/table_settings.h"

#include "catalog/managed.h"
#include "core/job_spec.h"
#include "define/capture.h"
#include "define/timing_options.h"
#include "pg/session.h"

namespace tablesync::define {

using catalog::Definition;
using core::Error;
using core::Options;
namespace sqlstate = core::sqlstate;

bool MayChangeAll(const catalog::Definitions& jobs) {
  return std::all_of(jobs.begin(), jobs.end(),
                     [](const Definition& job) { return catalog::ActsForOwner(job.owner); });
}

void SetTable(const std::string& target, Options options) {
  const catalog::Definitions jobs = catalog::JobsOfTarget(target);
  const auto stored = catalog::FindTableSetting(target);
  const bool may_set =
      jobs.empty() ? !stored || catalog::ActsForOwner(stored->owner) : MayChangeAll(jobs);
  if (!may_set) {
    throw Error(sqlstate::kNoPrivilege, "permission denied for the settings of " + target,
                "They apply to all jobs that fill the table, so you must be able to change each.");
  }
  if (jobs.empty() && !stored) pg::Notice("no job fills " + target + " yet");
  CheckTiming(options);
  const core::DeleteMode mode = core::ParseDeleteMode(options);
  if (options.contains("delete_mode")) options["delete_mode"] = core::DeleteModeName(mode);
  for (const Definition& job : jobs) core::JobSpec(job.effective).CheckDeleteMode(mode);
  catalog::SaveTableSetting(target, {.owner = pg::RoleName(GetUserId()), .options = options});
  source::Sources sources(catalog::NotesOfServer);
  for (const Definition& job : jobs) CheckContinuous(job::JobOf(job), sources);
}

}  // namespace tablesync::define
