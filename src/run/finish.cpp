#include "run/finish.h"

#include "job/scope_key.h"
#include "run/bad_rows.h"

namespace tablesync::run {
namespace {

using catalog::Checkpoint;
using core::DeleteMode;

Checkpoint NextCheckpoint(const OpenJob& job, const JobChanges& changes) {
  Checkpoint next = changes.checkpoint;
  read::AdvanceCheckpoint(changes.reading, *changes.chosen.window, changes.fingerprint_change,
                          next);
  next.origin = job.reader->Origin();
  next.columns = changes.target->FilledColumns();
  // A bad row has missed the backfill. Unless mending it will update all of its columns, the next
  // run must fill those again.
  const core::WritePolicy& policy = job.plan.policy();
  const bool updates_whole_rows = (policy.UpdatesInPlace() || policy.KeepsVersions()) &&
                                  job.plan.update_columns.empty() && !job.plan.key.empty();
  if ((changes.has_unfilled_rows || !changes.backfill_rejects.empty()) && !updates_whole_rows)
    std::erase_if(next.columns, [&](const std::string& name) {
      return core::Contains(changes.backfilled, name);
    });
  next.had_rows = changes.target->HasRows();
  next.kept_rows =
      changes.facts.delete_mode == DeleteMode::kOff || policy.on_absent == core::OnAbsent::kMark;
  if (changes.is_recheck || (changes.reading.has_compared && !changes.checkpoint.watermark))
    next.compared_at = changes.snapshot_at;
  if (changes.chosen.chunk_rows) return next;
  next.last_success = job.logged.started_at;
  next.snapshot_at = changes.snapshot_at;
  return next;
}

}  // namespace

void Finish(const OpenJob& job, const JobChanges& changes) {
  job.Phase("finishing", [&] {
    if (const pg::Value& after_sql = job.plan.spec.after_sql; after_sql && !job.options.is_dry)
      pg::Execute(*after_sql);
    job.result.rejected = ListRejects(job, changes);
    const Checkpoint next = NextCheckpoint(job, changes);
    catalog::SaveCheckpoint(job.name(), job.InstanceKey(), next);
    // The write watch does not note a run's writes, so the other jobs of these rows are told here.
    const target::Written& written = job.result.written;
    for (const catalog::Definition& other : written.inserted + written.updated + written.deleted > 0
                                                ? job::JobsSharingRows(job.definition())
                                                : catalog::Definitions()) {
      if (catalog::LoadCheckpoint(other.name, "").captured) catalog::ForgetShortcuts(other.name);
    }
    job.result.status = changes.chosen.chunk_rows ? Status::kRunning : Status::kSucceeded;
    job.result.watermark = next.watermark;

    if (const read::Watermark* watermark = changes.chosen.window->watermark())
      watermark->WarnOfFutureValues(job.name());
    if (job.result.read.zero_dates > 0) {
      pg::Warn(job.definition().Label() + ": " + std::to_string(job.result.read.zero_dates) +
                   " zero or partial date(s) became NULL",
               "Correct them at the source, or replace them in a query.");
    }
  });
}

}  // namespace tablesync::run
