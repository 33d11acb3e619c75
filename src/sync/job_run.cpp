#include "sync/job_run.h"

#include "sync/far_tables.h"
#include "sync/scope_key.h"

namespace tablesync::sync {
namespace {

using core::Error;
using core::Mode;
namespace sqlstate = core::sqlstate;

void AddHint(Error& error) {
  if (!error.hint.empty()) return;
  if (error.sqlstate == sqlstate::kUniqueViolation) {
    error.hint =
        "If rows swap unique values, make that constraint DEFERRABLE. If the source allows "
        "repeats, drop it.";
  } else if (error.sqlstate == sqlstate::kForeignKeyViolation) {
    error.hint = "Sync both tables in one atomic group, or drop the foreign key.";
  }
}

}  // namespace

JobRun::JobRun(const Job& job, catalog::RunRecord& record, const RunOptions& options)
    : job_(job), record_(record), options_(options) {}

void JobRun::Phase(const char* name, const std::function<void()>& body) {
  // As if the job's phases had run without a break.
  const TimestampTz job_start = GetCurrentTimestamp() - record_.microseconds;
  const pg::Settings settings(PinnedSettings(job_.definition));
  // A group's timeout is for the whole run; any other is for the time spent on this job.
  const pg::Value timeout = job_.Inherited("timeout");
  const TimestampTz counts_from =
      job_.Origin("timeout").starts_with("group") ? options_.started_at : job_start;
  const std::optional<TimestampTz> limit =
      timeout ? std::optional(pg::AddInterval(counts_from, *timeout)) : std::nullopt;
  const bool is_late = limit && *limit <= GetCurrentTimestamp();
  const pg::Deadline deadline(is_late ? std::nullopt : limit);
  Progress progress(record_, job_start);
  progress.SetPhase(name);
  if (MyBgworkerEntry != nullptr) {
    pg::Call(pgstat_report_activity, STATE_RUNNING,
             (job_.definition.Label() + ": " + name).c_str());
  }
  progress_ = &progress;
  const auto account = [&] {
    progress_ = nullptr;
    record_.microseconds = GetCurrentTimestamp() - job_start;
  };
  try {
    if (is_late) throw Error(sqlstate::kCanceled, "");
    body();
  } catch (Error& error) {
    account();
    if (error.sqlstate == sqlstate::kCanceled && (is_late || deadline.Fired())) {
      error = Error(sqlstate::kCanceled, "timed out after " + *timeout,
                    "Raise the timeout, or find what the run waited for.");
      error.ends_only_job = true;
    }
    AddHint(error);
    error.message = job_.definition.Label() + ": " + error.message;
    throw;
  }
  account();
}

void JobRun::Connect(source::Sources& sources, const pg::Value& instance) {
  sources_ = &sources;
  instance_ = instance;
  reader_.emplace(core::JobSpec(job_.definition.effective), sources, instance);
}

void JobRun::Describe() {
  plan_.emplace(job_.definition.effective, *reader_, PlanRequest{job_.HasInstances(), instance_});
  position_ = catalog::LoadPosition(job_.name(), record_.instance);
}

void JobRun::Prepare() {
  change_ = PrepareTarget(*plan_);
  CheckFarTables(*plan_, *sources_);
  for (const std::string& column : change_.added) catalog::ForgetColumn(job_.target(), column);
}

const Target& JobRun::target() {
  if (!target_) target_.emplace(*plan_);
  return *target_;
}

void JobRun::StartOthersOver(const std::set<std::string>& except) const {
  for (const catalog::Definition& other : JobsSharingRows(job_.definition)) {
    if (!except.contains(other.name) &&
        catalog::LoadPosition(other.name, record_.instance).had_rows) {
      catalog::StartOver(other.name, record_.instance);
    }
  }
}

void JobRun::FillNewColumns() {
  const Mode mode = plan_->spec.mode;
  // A complete comparison gives the rows of these modes their values anyway.
  const bool is_covered = window_->IsComplete() && plan_->spec.update_columns.empty() &&
                          (mode == Mode::kMirror || mode == Mode::kUpsert);
  if (was_empty_ || is_covered || (plan_->key.empty() && !plan_->cursor)) return;
  Positions columns;
  for (const std::size_t source : target_->sources) {
    const std::string& name = plan_->column(source).name;
    const bool is_new = core::Contains(change_.added, name) ||
                        (!position_.columns.empty() && !core::Contains(position_.columns, name));
    const std::size_t position = *target_->PositionOf(source);
    if (is_new && position >= target_->first_value) columns.push_back(position);
  }
  if (columns.empty()) return;
  pg::RowStore rows(target_->Types());
  source::ReadStats of_filling;
  window_->WithAllRows([&](const std::string& condition) {
    Incoming incoming(*plan_, *target_,
                      {condition, plan_->key.empty() ? std::nullopt : std::optional(columns)},
                      of_filling);
    rows.AddAll(incoming);
  });
  Track(rows,
        [&] { record_.rows_updated += Writer(*target_, directions_.stamp).Fill(rows, columns); });
  stats_.bytes_read += of_filling.bytes_read;
  stats_.values_changed += of_filling.values_changed;
  record_.strategy += ", filled new columns";
}

void JobRun::Track(const pg::RowStore& keys, const std::function<void()>& write) {
  if (keys.size() == 0) return;
  // Until a new target is analyzed, the planner would rather scan it.
  const pg::Settings joins(target().IsLookupCheaper(keys) ? LookupSettings(target())
                                                          : core::Options());
  shortcut_ ? shortcut_->Track(keys, write) : write();
}

void JobRun::Remove(const pg::RowStore& absent, TimestampTz stamp) {
  Track(absent, [&] { record_.rows_deleted += Writer(target(), stamp).Remove(absent); });
}

Written JobRun::WriteStaged() const {
  const Writer writer(*target_, directions_.stamp);
  const Mode mode = plan_->spec.mode;
  const pg::RowStore& rows = *found_.staged;
  if (directions_.clears_on_write) return writer.ReplaceAll(rows);
  if (was_empty_ || plan_->key.empty()) return writer.InsertAll(rows);
  if (mode == Mode::kHistory) return writer.AddVersions(rows);
  return writer.Upsert(rows,
                       found_.may_update && (mode != Mode::kAppend || !target_->updated.empty()),
                       directions_.refers_to_itself);
}

// A failure leaves this object as it was, so that the write can be tried again.
void JobRun::Write() {
  const catalog::RunRecord record_before = record_;
  const source::ReadStats tally_before = stats_;
  const Seal::Reading reading_before = shortcut_ ? shortcut_->reading() : Seal::Reading();
  try {
    Written written;
    if (directions_.clears_on_write) {
      written = WriteStaged();
    } else if (found_.staged) {
      Track(*found_.staged, [&] { written = WriteStaged(); });
    }
    record_.rows_inserted += written.inserted;
    record_.rows_updated += written.updated;
    const Mode mode = plan_->spec.mode;
    if (mode != Mode::kAppend && mode != Mode::kHistory) FillNewColumns();
  } catch (const Error&) {
    record_ = record_before;
    stats_ = tally_before;
    if (shortcut_) shortcut_->RollBackTo(reading_before);
    throw;
  }
  found_.staged.reset();
}

Absent JobRun::TakeAbsent() {
  if (found_.absent) return std::exchange(found_.absent, nullptr);
  return CompareKeys(*plan_, target(), stats_).absent;
}

int64 JobRun::CountSource() const {
  return plan_->reader.Count(window_->Covered(), plan_->KeyIsUnique() ? Positions() : plan_->key);
}

void JobRun::Verify() {
  const core::JobSpec& spec = plan_->spec;
  if (!spec.verify_count) return;
  const int64 live = target_->CountLive();
  const bool must_equal =
      directions_.is_alone &&
      (directions_.is_cleared || (directions_.removes_absent && !window_->HasFloor()));
  const auto agrees = [&](int64 least, int64 most) {
    return live >= least && (!must_equal || live <= most);
  };
  if (agrees(count_before_, count_before_)) return;
  // A source without snapshots may have changed during the read. Any other counts the same.
  const int64 count_after = CountSource();
  if (agrees(std::min(count_before_, count_after), std::max(count_before_, count_after))) return;
  throw Error(sqlstate::kGuardFailed,
              "verify_count failed: the source has " + std::to_string(count_before_) +
                  " rows, and the target " + std::to_string(live),
              "sync_diff lists the rows, and sync_run(..., recheck => true) loads missing ones.");
}

void JobRun::Finish() {
  if (const pg::Value& after_sql = plan_->spec.after_sql) pg::Execute(*after_sql);
  window_->Advance(position_);
  position_.columns = plan_->Names(target_->sources);
  position_.had_rows = target_->HasRows();
  position_.starts_over = false;
  position_.origin = reader_->Origin();
  const bool removes = directions_.removes_absent || directions_.is_cleared;
  position_.kept_rows = !removes || plan_->spec.on_delete == core::OnDelete::kMark;
  position_.horizon = shortcut_ ? shortcut_->Facts() : core::Options();
  if (!has_more_) position_.last_success = record_.started_at;
  catalog::SavePosition(job_.name(), record_.instance, position_);

  record_.status = has_more_ ? "running" : "succeeded";
  record_.watermark = position_.watermark;
  record_.values_changed += stats_.values_changed;
  record_.bytes_read += stats_.bytes_read;
  if (const Watermark* watermark = window_->watermark()) watermark->WarnOfFutureValues(job_.name());
  if (stats_.zero_dates > 0) {
    pg::Warn(job_.definition.Label() + ": " + std::to_string(stats_.zero_dates) +
                 " zero or partial date(s) became NULL",
             "Correct them at the source, or replace them in a query.");
  }
}

}  // namespace tablesync::sync
