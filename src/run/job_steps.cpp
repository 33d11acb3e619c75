#include "run/job_steps.h"

#include "catalog/rejects.h"
#include "job/scope_key.h"
#include "read/backfill.h"
#include "read/by_comparison.h"
#include "read/rejects.h"
#include "run/bad_rows.h"
#include "run/capture.h"
#include "target/bulk_loader.h"

namespace tablesync::run {
namespace {

using catalog::Checkpoint;
using core::DeleteMode;

// Starts the job over if the rows behind its watermark may be missing.
void DistrustCheckpoint(const OpenJob& job, const ScopeState& scope, bool was_emptied,
                        JobChanges& changes) {
  Checkpoint& checkpoint = changes.checkpoint;
  const bool has_lost_rows = (was_emptied && checkpoint.had_rows) ||
                             (scope.delete_mode == DeleteMode::kAll && !job.plan.policy().reloads);
  const bool has_moved = checkpoint.origin && checkpoint.origin != job.reader->Origin();
  if (changes.is_recheck || has_lost_rows || has_moved) checkpoint.StartOver();
  // The furthest value in the target may be that of another job's source.
  if (!checkpoint.watermark && job.plan.spec.StartsAtTarget() &&
      !job.definition().given.contains("start_value") &&
      !job::JobsSharingRows(job.definition()).empty()) {
    checkpoint.StartOver();
  }
}

int64 CountSource(const OpenJob& job, const read::Window& window) {
  return job.reader->Count(window.Covered(),
                           job.plan.KeyIsUnique() ? source::Positions() : job.plan.key);
}

void NoteWritten(const OpenJob& job, JobChanges& changes, const target::Written& written) {
  job.result.written += written;
  changes.fingerprint_change ^= written.fingerprint_change;
}

// Streams a load's rows into the target if that is possible, and otherwise stages them.
void TakeLoad(const OpenJob& job, const ScopeState& scope, const Prepared& prepared,
              JobChanges& changes, TimestampTz stamp) {
  const target::Target& target = *changes.target;
  const pg::Stream rows = std::move(changes.reading.rows_to_load);
  if (scope.awaits_replacement || !target::CanBulkLoad(target) ||
      job.plan.source.relations.contains(target.table.oid)) {
    changes.reading.changes.rows = read::Stage(target, *rows);
    return;
  }
  if (job.plan.spec.sets_aside) {
    target::Rows& doubtful = changes.reading.changes.rows =
        std::make_unique<pg::RowStore>(target.Types());
    NoteWritten(job, changes,
                target::BulkLoadGoodRows(target, *rows, stamp, prepared.created, *doubtful));
  } else {
    NoteWritten(job, changes, target::BulkLoad(target, *rows, stamp));
  }
  changes.reading.strategy += ", loaded in bulk";
}

// Whether its rows can be written in any order, and before any is removed. That needs the one
// unique index to be on the whole key.
bool TakesRowsInParts(const OpenJob& job, const target::Target& target) {
  return !job.plan.spec.sets_aside && target.enforces_key && target::CanBulkLoad(target) &&
         pg::ExecutePrepared(
             "SELECT indnkeyatts FROM pg_catalog.pg_index WHERE indrelid = $1::pg_catalog.oid AND "
             "(indisunique OR indisexclusion)",
             {std::to_string(target.table.oid)})
                 .Column() == core::Names{std::to_string(target.match_width)};
}

void ReadWindow(const OpenJob& job, const read::Context& context, const ScopeState& scope,
                const Prepared& prepared, TimestampTz stamp, JobChanges& changes) {
  read::Window& window = *changes.chosen.window;
  const target::Sieve sieve = SieveFor(job, context.target, changes.backfill_rejects);
  const target::Writer writer{.target = context.target,
                              .stamp = stamp,
                              .sieve = job.plan.spec.sets_aside ? &sieve : nullptr};
  // A new key makes each of the job's instances start over.
  if (prepared.has_new_key || changes.checkpoint.starts_over) {
    if (const auto found = read::ReadForNewKey(context, window, prepared.former_key))
      job.result.written += writer.FillKey(*found->rows, found->columns);
  }
  const auto read_backfill = [&] {
    std::optional<target::Backfill> backfill;
    if (!changes.facts.target_is_empty)
      backfill = read::ReadBackfill(context, window, changes.checkpoint, prepared.added);
    if (!backfill) return backfill;
    changes.backfill_rejects = backfill->rejects;
    for (const std::size_t position : backfill->columns)
      changes.backfilled.push_back(context.target.columns[position].mapped->name);
    return backfill;
  };
  // A job that does not update in place would add a row or a version for each old row that lacks
  // a new column's value. So it fills those first.
  const bool fills_first = job.plan.policy().on_changed != core::OnChanged::kUpdate;
  bool has_filled = false;
  if (const auto backfill = fills_first ? read_backfill() : std::nullopt) {
    job.result.written += writer.Fill(*backfill);
    has_filled = true;
  }

  read::Reading& reading = changes.reading;
  read::Context overlapping = context;
  overlapping.take_early = [&,
                            may_write = std::optional<bool>()](const pg::RowStore& rows) mutable {
    if (!may_write) {
      job.result.strategy = "read the rows that changed";  // in case the write fails
      may_write = TakesRowsInParts(job, context.target);
    }
    if (*may_write) job.result.written += writer.WriteRows(rows, {}, /*refer_to_each_other=*/false);
    return *may_write;
  };
  reading = read::ReadChanges(overlapping, window, changes.facts, changes.checkpoint,
                              changes.capture ? &*changes.capture : nullptr, changes.is_recheck);
  if (reading.rows_to_load) TakeLoad(job, scope, prepared, changes, stamp);
  // So that the log counts each row once.
  if (changes.chosen.rereads_chunks && reading.changes.rows)
    context.stats.rows_read = reading.changes.rows->size();

  if (!fills_first) reading.changes.backfill = read_backfill();
  job.result.strategy = reading.strategy +
                        (has_filled || reading.changes.backfill ? ", filled new columns" : "") +
                        (reading.capture_obstacle.empty()
                             ? ""
                             : "; change capture was of no use, since " + reading.capture_obstacle);
  job.result.is_by_log = reading.is_by_log;
}

}  // namespace

JobChanges Read(const OpenJob& job, const ScopeState& scope, const Prepared& prepared,
                TimestampTz stamp) {
  // postgres_fdw keeps one snapshot for the whole of our transaction.
  JobChanges changes{.snapshot_at = job.reader->ReadsThrough("postgres_fdw")
                                        ? GetCurrentTransactionStartTimestamp()
                                        : std::min(stamp, GetCurrentTimestamp())};
  job.Phase("reading", [&](catalog::Progress& progress) {
    changes.target = std::make_unique<target::Target>(job.plan);
    changes.earlier_rejects = catalog::LoadRejects(job.name(), job.InstanceKey());
    read::Context context = job.ContextFor(*changes.target);
    context.progress = &progress;
    context.earlier_rejects = &changes.earlier_rejects;
    const bool is_empty = scope.awaits_replacement || !changes.target->HasRows();
    // A job that reloads always finds its target cleared, so for it only the time before that
    // counts.
    const bool was_emptied = job.plan.policy().reloads ? scope.was_empty : is_empty;
    // The scope's other jobs must be told now. After our write, they could not see that it was
    // empty.
    if (was_emptied) StartOthersOver(job, /*except=*/{});
    changes.capture = WatchTarget(job, *changes.target);
    changes.checkpoint = job.LoadCheckpoint();
    changes.is_recheck = job.options.recheck || IsRecheckDue(job, changes.checkpoint);
    DistrustCheckpoint(job, scope, was_emptied, changes);
    changes.chosen =
        ChooseWindow(context, changes.checkpoint, job.options, is_empty, changes.is_recheck);
    const read::Window& window = *changes.chosen.window;
    changes.facts = {.has_key = !job.plan.key.empty(),
                     .has_cursor = job.plan.cursor.has_value(),
                     .window_is_complete = window.IsComplete(),
                     .target_is_empty = is_empty,
                     .is_alone = scope.is_alone,
                     .delete_mode = scope.delete_mode};
    job.result.strategy = read::DescribeWindow(context, window);
    if (!changes.checkpoint.watermark || job.options.in_chunks) {
      progress.Expect(static_cast<int64>(job.plan.source.row_estimate));
    }
    if (job.plan.spec.verify_count) changes.source_count = CountSource(job, window);
    ReadWindow(job, context, scope, prepared, stamp, changes);
  });
  return changes;
}

void Write(const OpenJob& job, JobChanges& changes, TimestampTz stamp, const WriteAs& how) {
  target::ChangeSet& set = changes.reading.changes;
  job.Phase("writing", [&] {
    const target::Writer writer{.target = *changes.target,
                                .stamp = stamp,
                                .fingerprint = changes.reading.fingerprint.get()};
    if (job.plan.spec.sets_aside) {
      NoteWritten(job, changes, WriteSettingAside(job, changes, writer, how));
    } else {
      NoteWritten(
          job, changes,
          how.replaces_rows ? writer.ReplaceAll(set) : writer.Write(set, how.is_one_statement));
    }
  });
  // Now, since a group may have hundreds of tables.
  set.rows.reset();
  set.backfill.reset();
}

int64 Remove(const OpenJob& job, const target::Target& target, JobChanges* changes,
             const pg::RowStore& absent, const std::vector<target::Reference>& no_cascade,
             TimestampTz stamp) {
  if (absent.size() == 0) return 0;
  target::Written written;
  job.Phase("deleting", [&] {
    const target::Writer writer{
        .target = target,
        .stamp = stamp,
        .fingerprint = changes != nullptr ? changes->reading.fingerprint.get() : nullptr};
    written = writer.Remove(absent, no_cascade);
  });
  if (changes != nullptr) {
    NoteWritten(job, *changes, written);
  } else {
    job.result.written += written;
  }
  return written.deleted;
}

target::Rows TakeAbsent(const OpenJob& job, const target::Target& target, JobChanges* changes) {
  if (changes != nullptr && changes->reading.changes.absent)
    return std::move(changes->reading.changes.absent);
  target::Rows absent;
  job.Phase("comparing", [&] { absent = read::CompareKeys(job.ContextFor(target)).absent; });
  return absent;
}

void VerifyCount(const OpenJob& job, const JobChanges& changes) {
  if (!job.plan.spec.verify_count) return;
  job.Phase("verifying", [&] {
    const read::Window& window = *changes.chosen.window;
    const core::ReadFacts& facts = changes.facts;
    const int64 live = changes.target->CountLive();
    // Otherwise the target may keep rows that the source lacks, and only too few are a fault.
    const bool must_equal = facts.is_alone && (facts.delete_mode == DeleteMode::kAll ||
                                               (facts.RemovesAbsent() && !window.HasFloor()));
    const int64 accounted_for =
        live + read::CountWithoutCopy(*changes.target, job.result.read.rejects);
    const auto agrees = [&](int64 least, int64 most) {
      return accounted_for >= least && (!must_equal || live <= most);
    };
    const int64 before = changes.source_count;
    if (agrees(before, before)) return;
    // A source without snapshots may have changed during the read. Any other counts the same again.
    const int64 after = CountSource(job, window);
    if (agrees(std::min(before, after), std::max(before, after))) return;
    const core::Error error(
        core::sqlstate::kGuardFailed,
        "verify_count failed: the source has " + std::to_string(before) + " rows, and the target " +
            std::to_string(live),
        "sync_diff lists the rows, and sync_run(..., recheck => true) loads missing ones.");
    if (!job.options.is_dry) throw core::Error(error);
    pg::Warn(job.definition().Label() + ": " + error.message, error.hint);
  });
}

void StartOthersOver(const OpenJob& job, const std::set<std::string>& except) {
  for (const catalog::Definition& other : job::JobsSharingRows(job.definition())) {
    if (!except.contains(other.name) &&
        catalog::LoadCheckpoint(other.name, job.InstanceKey()).had_rows) {
      catalog::StartOver(other.name, job.InstanceKey());
    }
  }
}

}  // namespace tablesync::run
