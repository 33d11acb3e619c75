// One job in one attempt, and the phases in which its work is done.
#pragma once

#include "catalog/checkpoints.h"
#include "catalog/progress.h"
#include "job/job.h"
#include "run/options.h"
#include "run/report.h"

namespace tablesync::run {

struct RunningJob {
  // Runs `body` under the job's settings and timeout, shows `name` in sync_progress, and names the
  // job in any error. The phases of an atomic run's jobs alternate, so each job's clock runs only
  // during its own.
  void Phase(const char* name, const std::function<void(catalog::Progress&)>& body) const;
  void Phase(const char* name, const std::function<void()>& body) const;

  void Skip(const std::string& why) const;

  [[nodiscard]] const catalog::Definition& definition() const { return job.definition; }
  [[nodiscard]] const std::string& name() const { return job.name(); }
  [[nodiscard]] std::string InstanceKey() const { return instance.value_or(""); }
  [[nodiscard]] catalog::Checkpoint LoadCheckpoint() const {
    return catalog::LoadCheckpoint(name(), InstanceKey());
  }

  const job::Job& job;
  pg::Value instance;
  const RunOptions& options;
  const catalog::RunRecord& logged;  // who runs it, and the totals of its earlier chunks
  JobResult& result;
};

using RunningJobs = std::vector<RunningJob>;

// Its jobs, each with its place in `report`.
RunningJobs StartJobs(const job::Jobs& jobs, const pg::Value& instance, const RunOptions& options,
                      Report& report);

}  // namespace tablesync::run
