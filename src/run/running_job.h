// One job in one attempt, and the phases in which its work is done.
#pragma once

#include "catalog/checkpoints.h"
#include "catalog/progress.h"
#include "job/job.h"
#include "job/plan.h"
#include "read/by_log.h"
#include "run/options.h"
#include "run/report.h"
#include "source/reader.h"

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

// A job whose source is connected and described.
struct OpenJob : RunningJob {
  // For a read that counts in the job's result.
  [[nodiscard]] read::Context ContextFor(const target::Target& target) const {
    return {.plan = plan, .reader = *reader, .target = target, .stats = result.read};
  }

  std::unique_ptr<source::Reader> reader;
  job::Plan plan;
  std::optional<read::Capture> capture;  // if its source has a log
};

using OpenJobs = std::vector<OpenJob>;

// In two steps, since all sources must be locked before any is described. The second also checks
// that each name still means what it did in the snapshot. A job whose table is gone is skipped: it
// has no reader, and is not among the open ones.
using Readers = std::vector<std::unique_ptr<source::Reader>>;
Readers ConnectJobs(const RunningJobs& jobs, source::Sources& sources);
OpenJobs DescribeJobs(const RunningJobs& jobs, Readers readers, source::Sources& sources);

}  // namespace tablesync::run
