#include "run/open_job.h"

#include "catalog/schema_changes.h"
#include "job/scope_key.h"
#include "run/describe.h"

namespace tablesync::run {
namespace {

// Whether a job whose table is gone may be skipped. It may not if the scope's other jobs would then
// remove its rows, or if it is the root that tells whether an instance exists.
bool MayGoOnWithout(const RunningJob& running) {
  const job::Job& job = running.job;
  const core::JobSpec spec(job.definition.effective);
  if (!running.options.skips_gone_tables || spec.on_schema_change == core::OnSchemaChange::kFail ||
      (job.group && job.group->root() == job.name()))
    return false;
  const catalog::Definitions others = job::JobsSharingRows(job.definition);
  return std::all_of(others.begin(), others.end(), [&](const catalog::Definition& other) {
    return job.DeleteModeWith(core::JobSpec(other.effective).policy) == core::DeleteMode::kOff;
  });
}

// Returns false, having skipped the job, if `body` finds that its table is gone.
bool Connecting(const RunningJob& running, const std::function<void()>& body) {
  bool exists = true;
  running.Phase("connecting", [&] {
    try {
      body();
    } catch (const source::TableGone& gone) {
      if (!MayGoOnWithout(running)) throw;
      const std::string why = "its table is gone";
      catalog::SaveStandingChanges(
          running.definition(),
          {{.change = "table gone",
            .name = pg::ResolveName(*running.definition().Option("source")).name,
            .detail = why + ": " + gone.message + ". " + gone.hint}},
          why);
      running.Skip(why);
      exists = false;
    }
  });
  return exists;
}

}  // namespace

Readers ConnectJobs(const RunningJobs& jobs, source::Sources& sources) {
  Readers readers;
  for (const RunningJob& running : jobs) {
    std::unique_ptr<source::Reader>& reader = readers.emplace_back();
    Connecting(running, [&] {
      reader = std::make_unique<source::Reader>(running.definition().effective, sources,
                                                running.instance);
    });
  }
  return readers;
}

OpenJobs DescribeJobs(const RunningJobs& jobs, Readers readers, source::Sources& sources) {
  std::map<std::size_t, Described> described;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (!readers[i]) continue;
    Connecting(jobs[i],
               [&] { described.emplace(i, DescribeStored(jobs[i].definition(), *readers[i])); });
  }
  OpenJobs opened;
  for (const auto& entry : described) {
    const RunningJob& running = jobs[entry.first];
    running.Phase("connecting", [&] {
      job::Plan plan = PlanJob(entry.second, *readers[entry.first], running.instance);
      opened.push_back({running, std::move(readers[entry.first]), std::move(plan)});
    });
  }
  if (jobs.empty()) return opened;
  jobs.front().Phase("connecting", [&] {
    sources.CheckSnapshots();
    if (std::any_of(opened.begin(), opened.end(),
                    [](const OpenJob& job) { return job.reader->IsDirect(); }))
      sources.LimitWrapperWaits();
  });
  return opened;
}

}  // namespace tablesync::run
