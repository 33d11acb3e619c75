// The reading phase of a JobRun: which rows it asks for, and in which of the four ways.
#include "sync/buckets.h"
#include "sync/bulk_loader.h"
#include "sync/job_run.h"
#include "sync/scope_key.h"

namespace tablesync::sync {

using core::Mode;

std::optional<int64> JobRun::ChunkLimit() const {
  // Without a cursor, chunks would forgo the comparison, which only a first load does not need.
  if (!options_.in_chunks || plan_->spec.chunk_size == 0 ||
      (!plan_->cursor && !was_empty_ && position_.bookmark.empty())) {
    return std::nullopt;
  }
  // Few chunks, since a cursor without an index costs the source a scan for each.
  constexpr int64 kFewestRows = 100'000;
  constexpr double kMostChunks = 20;
  return plan_->spec.chunk_size.value_or(
      std::max(kFewestRows, static_cast<int64>(plan_->reader.row_estimate() / kMostChunks)));
}

void JobRun::ChooseWindow() {
  const core::JobSpec& spec = plan_->spec;
  position_ = catalog::LoadPosition(job_.name(), record_.instance);
  was_empty_ = directions_.clears_on_write || !target().HasRows();
  const bool lost_rows = spec.mode == Mode::kFull ? directions_.was_found_empty : was_empty_;
  if (lost_rows) StartOthersOver({});  // once we write, they cannot tell
  const bool was_cleared = directions_.is_cleared && spec.mode != Mode::kFull;
  const bool has_moved = position_.origin && position_.origin != reader_->Origin();
  if (options_.recheck || was_cleared || has_moved || (lost_rows && position_.had_rows)) {
    position_.watermark.reset();
    position_.bookmark.clear();
    position_.horizon.clear();
    position_.starts_over = true;
  }

  // The furthest value in the target may be that of another job's source.
  if (!position_.watermark && spec.StartsAtTarget() &&
      !job_.definition.given.contains("start_value") && !JobsSharingRows(job_.definition).empty()) {
    position_.starts_over = true;
  }

  std::optional<int64> limit = options_.recheck ? std::nullopt : spec.max_rows;
  if (limit) *limit -= record_.rows_counted;
  const std::optional<int64> chunk = ChunkLimit();
  const bool stops_early = chunk && (!limit || *chunk < *limit);
  if (stops_early) limit = chunk;
  window_.emplace(*plan_, *target_, position_,
                  WindowRequest{limit, options_.resumes && !position_.starts_over});
  has_more_ = stops_early && window_->WasCut();
  if (has_more_) record_.rows_counted += *chunk;
  // Each chunk had a snapshot of its own. Without a cursor, the last one therefore compares all
  // rows, so that the run leaves what the source held at one moment.
  is_last_chunk_ = !plan_->cursor && !has_more_ && !window_->IsComplete();
  if (is_last_chunk_) window_.emplace(*plan_, *target_, position_, WindowRequest{});

  record_.strategy = window_->Describe() + " " + plan_->reader.Transport();
  if (!position_.watermark || options_.in_chunks) {
    progress_->Expect(static_cast<int64>(plan_->reader.row_estimate()));
  }
}

Intake JobRun::MakeIntake(const std::string& condition) {
  return {condition, std::nullopt, window_->watermark(), [this] {
            ++record_.rows_read;
            progress_->CountRow();
          }};
}

void JobRun::Read(const Directions& directions) {
  directions_ = directions;
  target_.emplace(*plan_);  // anew: another job may have added the key since
  ChooseWindow();
  const core::JobSpec& spec = plan_->spec;
  if (spec.verify_count) count_before_ = CountSource();

  // Before the new rows come, or they would look changed for what the old ones lack.
  if (spec.mode == Mode::kAppend || spec.mode == Mode::kHistory) FillNewColumns();

  if (spec.mode != Mode::kFull && !plan_->cursor && !plan_->key.empty() && window_->IsComplete() &&
      directions_.is_alone && !directions_.is_cleared) {
    shortcut_.emplace(*plan_, *target_, position_.horizon);
  }

  const bool adds_every_row =
      plan_->key.empty() &&
      (spec.mode == Mode::kFull || (spec.mode == Mode::kAppend && !plan_->cursor));
  if (was_empty_ || adds_every_row) {
    Load();
  } else if (window_->IsComplete()) {
    const int64 read_before = record_.rows_read;
    CompareAll();
    if (is_last_chunk_) record_.rows_read = read_before + found_.staged->size();  // each row once
  } else if (plan_->key.empty()) {
    Compare(window_->condition(), window_->InTarget());
  } else {
    StageByCursor();
  }
}

void JobRun::Stage(pg::RowStream& rows) {
  found_.staged = std::make_unique<pg::RowStore>(target_->Types());
  found_.staged->AddAll(rows);
}

void JobRun::StageWindow() {
  Incoming rows(*plan_, *target_, MakeIntake(window_->condition()), stats_);
  Stage(rows);
}

void JobRun::Load() {
  if (was_empty_) found_.absent = std::make_unique<pg::RowStore>(pg::Types());
  if (directions_.clears_on_write || !CanBulkLoad(*target_) ||
      plan_->reader.relations().contains(target_->table.oid)) {
    StageWindow();
    return;
  }
  Incoming rows(*plan_, *target_, MakeIntake(window_->condition()), stats_);
  const Loaded loaded = BulkLoad(*target_, rows, directions_.stamp);
  record_.rows_inserted += loaded.rows;
  if (shortcut_) shortcut_->TrackLoaded(loaded.versions);
  record_.strategy += ", loaded in bulk";
}

void JobRun::Compare(const std::string& in_source, const std::string& in_target) {
  Comparing how;
  how.intake = MakeIntake(in_source);
  how.compared = WrittenColumns(*target_);
  how.target_rows = in_target;
  how.finds_absent = directions_.finds_absent && in_source.empty();
  found_ = FindDifferences(*plan_, *target_, how, stats_);
  record_.strategy += ", compared with the target";
}

// Returns false if the shortcut cannot be taken.
bool JobRun::StageNewTransactions() {
  if (!shortcut_->obstacle().empty()) return shortcut_->CheckTarget();
  // The source looks for its changes while we scan the target, which is seldom in vain.
  const int64 read_before = record_.rows_read;
  const int64 changed_before = stats_.values_changed;
  Incoming rows(*plan_, *target_, MakeIntake(shortcut_->ChangedRows()), stats_);
  const bool is_intact = shortcut_->CheckTarget();
  if (is_intact) {
    progress_->Expect(-1);
    Stage(rows);
    if (CheckCounts()) return true;
    shortcut_->Distrust();
  } else {
    while (rows.Next() != nullptr) {  // the connection is free only at the end of a result
    }
  }
  record_.rows_read = read_before;
  stats_.values_changed = changed_before;
  return false;
}

// Also finds the absent rows. Returns false if the counts cannot be true.
bool JobRun::CheckCounts() {
  const Surplus surplus = CountSurplus(*plan_, *target_, *found_.staged, shortcut_->live_rows());
  if (surplus.rows < 0) return false;
  if (!directions_.finds_absent) return true;
  found_.absent = FindAbsentByCounts(*plan_, *target_, *found_.staged, surplus,
                                     shortcut_->hashes_alike(), stats_);
  return found_.absent != nullptr;
}

void JobRun::CompareAll() {
  if (!shortcut_ || !StageNewTransactions()) {
    Compare();
    if (shortcut_)
      record_.strategy +=
          ", since " + (options_.recheck ? "a recheck was asked for" : shortcut_->obstacle());
    return;
  }
  record_.strategy = "read the rows of new transactions " + plan_->reader.Transport();
  if (directions_.finds_absent) record_.strategy += ", and found deleted rows by counts";
}

void JobRun::StageByCursor() {
  StageWindow();
  if (plan_->cursor && !target_->keys_are_unique && position_.watermark) {
    found_.staged = WithoutOutdated(*plan_, *target_, std::move(found_.staged));
  }
  if (!directions_.removes_absent) return;
  record_.strategy += ", and compared all keys";
  Differences keys = CompareKeys(*plan_, *target_, stats_);
  if (directions_.finds_absent) found_.absent = std::move(keys.absent);
  if (plan_->spec.mode == Mode::kAppend) return;
  const std::string wanted = window_->Covered();
  if (!wanted.empty() && keys.staged->size() > 0)
    keys = CompareKeys(*plan_, *target_, stats_, wanted);
  if (keys.staged->size() == 0 ||
      WithKeysNotIn(*target_, *keys.staged, *found_.staged)->size() == 0)
    return;

  record_.strategy += "; the cursor had missed rows, so read all rows";
  record_.rows_read = 0;
  stats_.values_changed = stats_.zero_dates = 0;
  Absent absent = std::move(found_.absent);
  Compare(wanted);
  if (!found_.absent) found_.absent = std::move(absent);
}

}  // namespace tablesync::sync
