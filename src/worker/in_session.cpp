#include "worker/in_session.h"

#include "pg/session.h"
#include "run/lock_budget.h"
#include "worker/recorder.h"

namespace tablesync::worker {
namespace {

using core::Error;

class SessionRun {
 public:
  SessionRun(const std::vector<run::AtomicRun>& atomic_runs, run::RunOptions options,
             bool survives_failure)
      : atomic_runs_(atomic_runs),
        options_(std::move(options)),
        survives_failure_(survives_failure),
        run_id_(options_.is_dry ? 0 : catalog::NextRunId()),
        parts_(atomic_runs.size()) {
    options_.keeps_others_waiting = atomic_runs.size() > 1;
    if (atomic_runs.size() > 1) options_.kept_connections = &connections_;
  }

  catalog::RunRecords Run() {
    if (atomic_runs_.size() > 1) run::BudgetLocks(atomic_runs_, options_);
    run::Waiting waiting;
    while (const std::optional<GaveWay> gave_way = TryAll()) {
      Part& part = parts_[gave_way->index];
      const std::optional<Error> error = Watched(part, [&] {
        return waiting.Await(gave_way->blocked, atomic_runs_[gave_way->index], options_,
                             *part.report);
      });
      if (error) Fail(part, *error);
    }
    catalog::RunRecords all;
    for (Part& part : parts_) {
      if (!part.has_failed) part.report->Commit();
      all.insert(all.end(), part.report->records.begin(), part.report->records.end());
    }
    return all;
  }

 private:
  struct Part {
    std::optional<run::Report> report;  // from its first attempt on
    bool has_failed = false;
  };

  struct GaveWay {
    std::size_t index;
    run::Blocked blocked;
  };

  // The locks of an atomic run last until the caller commits. So when a later one gives way, the
  // earlier ones must be rolled back as well.
  std::optional<GaveWay> TryAll() {
    try {
      pg::Subtransaction([&] {
        for (std::size_t i = 0; i < parts_.size(); ++i) Try(i);
      });
    } catch (const GaveWay& gave_way) {
      return gave_way;
    }
    return std::nullopt;
  }

  void Try(std::size_t index) {
    const run::AtomicRun& atomic_run = atomic_runs_[index];
    Part& part = parts_[index];
    if (part.has_failed) return;
    if (!part.report)
      part.report.emplace(atomic_run.jobs, atomic_run.instance, run_id_, pg::RoleName(GetUserId()));
    const run::Outcome outcome =
        Watched(part, [&] { return run::RunAtomically(atomic_run, options_, *part.report); });
    if (outcome.blocked) throw GaveWay{.index = index, .blocked = *outcome.blocked};
    if (outcome.error) Fail(part, *outcome.error);
  }

  template <typename Body>
  std::invoke_result_t<Body> Watched(Part& part, Body body) const {
    std::optional<TerminationWatch> watch;
    if (!options_.is_dry) watch.emplace(*part.report);
    return body();
  }

  void Fail(Part& part, const Error& error) const {
    part.has_failed = true;
    part.report->Fail(error);
    if (!options_.is_dry) RecordApart(part.report->records);
    if (!survives_failure_ || error.IsCancel()) throw Error(error);
    pg::Warn(error.message, error.hint, error.detail);
  }

  const std::vector<run::AtomicRun>& atomic_runs_;
  run::RunOptions options_;
  bool survives_failure_;
  int64 run_id_;
  std::vector<Part> parts_;
  source::Pool connections_{/*is_kept=*/false};
};

}  // namespace

catalog::RunRecords RunInSession(const std::vector<run::AtomicRun>& atomic_runs,
                                 const run::RunOptions& options, bool survives_failure) {
  pg::Call(PreventCommandIfReadOnly, "a sync");
  return SessionRun(atomic_runs, options, survives_failure).Run();
}

}  // namespace tablesync::worker
