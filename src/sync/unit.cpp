#include "sync/unit.h"

#include <deque>

#include "catalog/managed.h"
#include "catalog/restore.h"
#include "sync/application.h"

namespace tablesync::sync {
namespace {

using core::Error;
namespace sqlstate = core::sqlstate;

constexpr int kMostAttempts = 3;
constexpr const char* kInstanceRemoved = "the root job found no row; the instance is removed";

class Attempt : pg::NonCopyable {
 public:
  Attempt(const Unit& unit, const RunOptions& options, catalog::RunRecords& records)
      : unit_(unit), options_(options), instance_(unit.instance.value_or("")) {
    for (std::size_t i = 0; i < unit.jobs.size(); ++i)
      runs_.emplace_back(unit.jobs[i], records[i], options);
  }

  // Returns whether there is more to do after a commit.
  bool Run() {
    catalog::RequireUsage();
    if (catalog::IsBeingRestored()) {
      throw Error(sqlstate::kWrongState, "jobs cannot run while a dump is being restored",
                  "Run the job again once the session that loaded the jobs has ended.");
    }
    LockTargets();
    std::vector<JobRun*> running = ChooseJobs();
    if (running.empty()) return false;
    const TimestampTz stamp = TakeTurns();
    Open(running);
    if (unit_.instance && !RootHasRow(*running.front())) {
      HandleMissingRoot(running);
      for (const Job& job : unit_.jobs) catalog::ForgetUnusedTurns(job.target(), unit_.instance);
      return false;
    }
    ApplyJobs(running, stamp);
    return running.front()->has_more();
  }

 private:
  void LockTargets() {
    std::map<std::string, JobRun*> targets;  // sorted, so that two units cannot deadlock
    for (JobRun& run : runs_) targets.emplace(run.job().target(), &run);
    for (const auto& entry : targets) {
      entry.second->Phase("waiting", [&] {
        pg::LockUntilCommit(pg::LockSpace::kTarget, entry.first,
                            unit_.instance ? ShareLock : ExclusiveLock);
        if (!unit_.instance) return;
        pg::LockUntilCommit(pg::LockSpace::kInstance, entry.first + " " + instance_, ExclusiveLock);
      });
    }
  }

  // All sources are locked before any is described, and checked once all are.
  void Open(const std::vector<JobRun*>& runs) {
    for (JobRun* run : runs)
      run->Phase("connecting", [&] { run->Connect(sources_, unit_.instance); });
    if (unit_.instance && !root_reader_) ConnectRoot(*runs.front());
    for (JobRun* run : runs) run->Phase("connecting", [&] { run->Describe(); });
    runs.front()->Phase("connecting", [&] { sources_.CheckSnapshots(); });
  }

  // After the locks, so that of two callers the second finds the work done.
  std::vector<JobRun*> ChooseJobs() {
    const std::set<std::string> due = options_.if_due ? DueJobs(unit_) : std::set<std::string>();
    std::vector<JobRun*> running;
    for (JobRun& run : runs_) {
      catalog::RunRecord& record = run.record();
      record.was_fresh = options_.if_due && !due.contains(run.job().name());
      bool is_allowed = !record.was_fresh;
      if (is_allowed && !options_.resumes) {
        run.Phase("deciding",
                  [&] { is_allowed = IsAllowed(run.job(), unit_.instance, options_.sync_mode); });
      }
      if (is_allowed) {
        running.push_back(&run);
      } else {
        Skip(run, record.was_fresh ? "not due" : "declined by the decision function");
      }
    }
    return running;
  }

  void Skip(JobRun& run, const std::string& why) const {
    run.record().status = "skipped";
    run.record().strategy = why;
    run.record().watermark = catalog::LoadPosition(run.job().name(), instance_).watermark;
  }

  // One time for all targets, so that their histories agree.
  TimestampTz TakeTurns() {
    std::set<std::string> targets;
    for (const Job& job : unit_.jobs) targets.insert(job.target());
    TimestampTz stamp = GetCurrentTimestamp();
    for (const std::string& target : targets) stamp = catalog::TakeTurn(target, instance_, stamp);
    return stamp;
  }

  void ConnectRoot(JobRun& any) {
    const catalog::Definition& group = *any.job().group;
    root_ = catalog::FindDefinition(*group.Option("root"));
    if (!root_ || root_->Option("job_group") != group.name) {
      throw Error(
          sqlstate::kUndefinedObject,
          group.Label() + " has no job " + core::Quoted(*group.Option("root")) + ", its root",
          "Create that job in the group, or change root with sync_alter_group.");
    }
    any.Phase("connecting", [&] {
      const pg::Settings settings(PinnedSettings(*root_));
      root_reader_.emplace(core::JobSpec(root_->effective), sources_, unit_.instance);
    });
  }

  bool RootHasRow(JobRun& any) {
    bool has_row = false;
    any.Phase("reading", [&] {
      const pg::Settings settings(PinnedSettings(*root_));
      const Plan plan(root_->effective, *root_reader_, {true, unit_.instance});
      has_row = plan.reader.ReadOne({{plan.chosen.front()}}).has_value();
      if (!has_row) sources_.CheckSnapshots();
    });
    return has_row;
  }

  // An instance goes from every table at once, even if only some jobs were asked for.
  void RemoveThrough(const Unit& whole) {
    const catalog::RunRecord& asked = runs_.front().record();
    // In a group that is not atomic, an earlier unit of this run may have done it.
    catalog::RunRecords records = catalog::LoadRun(*asked.run_id, unit_.instance);
    std::erase_if(records, [](const auto& record) { return record.strategy != kInstanceRemoved; });
    if (records.size() < whole.jobs.size()) {
      records = NewRecords(whole, asked.run_id, asked.started_by);
      if (const auto error =
              RunUnit(whole, {.allow_deletes = true, .started_at = options_.started_at}, records)
                  .error)
        throw Error(*error);
    }
    for (JobRun& run : runs_) {
      const auto done = std::find_if(records.begin(), records.end(), [&](const auto& record) {
        return record.job == run.job().name();
      });
      if (done == records.end()) continue;
      run.record().status = done->status;
      run.record().was_fresh = false;
      run.record().strategy = done->strategy;
      run.record().rows_deleted = done->rows_deleted;
    }
  }

  void HandleMissingRoot(const std::vector<JobRun*>& opened) {
    if (unit_.jobs.front().group->Option("delete_instance_if_not_exists") != "true") {
      for (JobRun* run : opened) Skip(*run, "the root job found no row; the instance is kept");
      return;
    }
    const Unit whole{JobsOf(*unit_.jobs.front().group), unit_.instance};
    if (whole.jobs.size() > unit_.jobs.size()) {
      RemoveThrough(whole);
      return;
    }
    std::vector<JobRun*> all;
    std::vector<JobRun*> unopened;
    for (JobRun& run : runs_) {
      all.push_back(&run);
      if (std::find(opened.begin(), opened.end(), &run) == opened.end()) unopened.push_back(&run);
    }
    if (!unopened.empty()) Open(unopened);
    RemoveScopes(all);
    for (JobRun* run : all) {
      catalog::DeletePosition(run->job().name(), instance_);
      run->record().status = "succeeded";
      run->record().was_fresh = false;
      run->record().strategy = kInstanceRemoved;
    }
  }

  const Unit& unit_;
  RunOptions options_;
  std::string instance_;
  source::Sources sources_{catalog::NotesOfServer};
  std::optional<catalog::Definition> root_;
  std::optional<source::Reader> root_reader_;
  std::deque<JobRun> runs_;
};

// The unit as it is defined now. Its definitions stay so until commit.
Unit Locked(const Unit& unit) {
  std::optional<catalog::Definition> group = unit.jobs.front().group;
  if (group) group = catalog::OpenDefinition(group->name, "group", ShareLock);
  Unit current{{}, unit.instance};
  for (const Job& job : unit.jobs) {
    current.jobs.emplace_back(catalog::OpenDefinition(job.name(), "job", ShareLock), group);
    const catalog::Definition& now = current.jobs.back().definition;
    if (now.owner != job.definition.owner ||
        now.Option("job_group") != job.definition.Option("job_group")) {
      throw Error(sqlstate::kObjectInUse, now.Label() + " was redefined as its run began",
                  "Run it again.");
    }
  }
  return current;
}

// Whether the unit may commit after each chunk.
bool IsResumable(const Unit& unit) {
  const Job& job = unit.jobs.front();
  const core::JobSpec spec(job.definition.effective);
  return unit.jobs.size() == 1 && !unit.instance && !job.IsInAtomicGroup() &&
         (spec.mode == core::Mode::kAppend || spec.mode == core::Mode::kUpsert) &&
         !spec.verify_count && !spec.max_delete_percent && !spec.after_sql &&
         core::ParseDeleteMode(job.table) == core::DeleteMode::kOff;
}

// Nothing of a failed attempt remains, but what it read and how long it took are worth knowing.
void Discard(catalog::RunRecords& records, const catalog::RunRecords& before) {
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (records[i].status == "skipped") continue;
    catalog::RunRecord kept = before[i];
    kept.rows_read = records[i].rows_read;
    kept.microseconds = records[i].microseconds;
    kept.strategy = records[i].strategy;
    records[i] = kept;
  }
}

}  // namespace

std::vector<Unit> SplitIntoUnits(const Jobs& jobs, const pg::Value& instance) {
  std::vector<Unit> units;
  std::map<std::string, std::size_t> by_name;
  for (const Job& job : jobs) {
    std::string name = job.group ? "group " + job.group->name : job.Origin("schedule");
    if (!job.IsInAtomicGroup()) name += " " + job.target() + " " + job.definition.owner;
    const auto [found, is_new] = by_name.emplace(name, units.size());
    if (is_new) units.push_back({{}, instance});
    units[found->second].jobs.push_back(job);
  }
  return units;
}

std::vector<Unit> UnitsOf(const Jobs& jobs) {
  if (jobs.empty() || !jobs.front().HasInstances()) return SplitIntoUnits(jobs, std::nullopt);
  std::vector<Unit> units;
  for (const std::string& instance : catalog::StoredInstances(jobs.front().group->name)) {
    for (Unit& unit : SplitIntoUnits(jobs, instance)) units.push_back(std::move(unit));
  }
  return units;
}

catalog::RunRecords NewRecords(const Unit& unit, std::optional<int64> run_id,
                               const std::string& started_by) {
  catalog::RunRecords records;
  const TimestampTz now = GetCurrentTimestamp();
  for (const Job& job : unit.jobs) {
    records.push_back({run_id, job.name(), unit.instance.value_or(""), job.definition.owner,
                       started_by, "running"});
    records.back().started_at = now;
  }
  return records;
}

std::set<std::string> WithCompanions(const Jobs& jobs, const std::set<std::string>& due) {
  const auto bond = [](const Job& job) {
    const std::string origin = job.Origin("schedule");
    return origin.starts_with("group") && !job.IsInAtomicGroup() ? origin + job.target() : origin;
  };
  std::set<std::string> bonds;
  for (const Job& job : jobs) {
    if (due.contains(job.name())) bonds.insert(bond(job));
  }
  std::set<std::string> all;
  for (const Job& job : jobs) {
    if (bonds.contains(bond(job))) all.insert(job.name());
  }
  return all;
}

std::set<std::string> DueJobs(const Unit& unit) {
  std::set<std::string> due;
  for (const Job& job : unit.jobs) {
    if (IsDue(job, unit.instance.value_or(""))) due.insert(job.name());
  }
  return WithCompanions(unit.jobs, due);
}

void MarkFailed(catalog::RunRecords& records, const Error& error) {
  for (catalog::RunRecord& record : records) {
    if (record.status == "skipped") continue;
    record.status = "failed";
    record.sqlstate = error.sqlstate;
    record.error = error.message + (error.detail.empty() ? "" : "\nDETAIL: " + error.detail) +
                   (error.hint.empty() ? "" : "\nHINT: " + error.hint);
  }
}

Outcome RunUnit(const Unit& unit, const RunOptions& options, catalog::RunRecords& records) {
  const catalog::RunRecords before = records;
  for (int attempt = 1;; ++attempt) {
    try {
      Outcome outcome;
      pg::Subtransaction([&] {
        const Unit current = Locked(unit);
        const pg::RoleSwitch owner(OwnerOf(current.jobs.front().definition));
        RunOptions fitting = options;
        fitting.in_chunks = options.in_chunks && IsResumable(current);
        outcome.has_more = Attempt(current, fitting, records).Run();
        for (const catalog::RunRecord& record : records) catalog::LogRun(record.Json());
      });
      return outcome;
    } catch (...) {
      const Error error = pg::CurrentError();
      // A table that was rewritten under a source's snapshot is whole again in the next one.
      if (error.sqlstate == sqlstate::kSerializationFailure && attempt < kMostAttempts) {
        records = before;
        continue;
      }
      Discard(records, before);
      MarkFailed(records, error);
      return {error};
    }
  }
}

}  // namespace tablesync::sync
