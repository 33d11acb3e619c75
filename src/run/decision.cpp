#include "run/decision.h"

#include "catalog/checkpoints.h"

namespace tablesync::run {

bool IsAllowed(const job::Job& job, const pg::Value& instance, const std::string& sync_mode) {
  const pg::Value decision = job.Inherited("decision");
  if (!decision) return true;
  const auto last_success = catalog::LoadCheckpoint(job.name(), instance.value_or("")).last_success;
  const std::string context = decision->ends_with("()")
                                  ? ""
                                  : "jsonb_build_object('job', $1, 'instance', $2, 'sync_mode', $3,"
                                    " 'last_success', $4::timestamptz)";
  const pg::Value answer =
      pg::Execute(
          "SELECT " + decision->substr(0, decision->rfind('(')) + "(" + context + ")::boolean",
          {job.name(), instance, sync_mode, catalog::FromTime(last_success)})
          .Single();
  return answer != "f";
}

}  // namespace tablesync::run
