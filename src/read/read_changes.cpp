#include "read/read_changes.h"

#include "read/by_comparison.h"
#include "read/by_cursor.h"
#include "read/by_xid.h"

namespace tablesync::read {
namespace {

using core::ReadFacts;
using core::ReadMethod;

RowRequest RowsOf(Window& window) {
  return {
      .condition = window.condition(), .watermark = window.watermark(), .retry = window.retry()};
}

Reading Load(const Context& context, Window& window, const ReadFacts& facts) {
  Reading reading{.changes = {.are_all_new = true},
                  .rows_to_load = std::make_unique<SourceRows>(context, RowsOf(window)),
                  .strategy = DescribeWindow(context, window),
                  .has_compared = true};
  if (facts.target_is_empty) reading.changes.absent = std::make_unique<pg::RowStore>(pg::Types());
  return reading;
}

// `obstacle` is why ids were not used, if they could have been.
Reading Compare(const Context& context, Window& window, const ReadFacts& facts,
                const std::string& obstacle) {
  return {.changes = ReadByComparison(
              context, {.source_rows = RowsOf(window),
                        .target_rows = window.InTarget(),
                        .compared = context.target.WrittenColumns(),
                        .finds_absent = facts.DecidesAbsent() && window.condition().empty()}),
          .strategy = DescribeWindow(context, window) + ", compared with the target" +
                      (obstacle.empty() ? "" : ", since " + obstacle),
          .has_compared = true};
}

std::string DescribeXids(const Context& context, const ReadFacts& facts) {
  return "read the rows of new transactions " + context.reader.Transport() +
         (facts.DecidesAbsent() ? ", and found deleted rows by counts" : "");
}

Reading FollowXids(const Context& context, Window& window, const ReadFacts& facts, XidProbe& probe,
                   const catalog::XidState& last_run) {
  std::optional<ChangeSet> changes = ReadByXid(context, probe, last_run, facts.DecidesAbsent());
  if (!changes) return Compare(context, window, facts, probe.obstacle);
  return {.changes = std::move(*changes), .strategy = DescribeXids(context, facts)};
}

Reading FollowCursor(const Context& context, Window& window, const ReadFacts& facts,
                     const catalog::Checkpoint& checkpoint) {
  CursorReading found =
      ReadByCursor(context, window, facts, context.plan.cursor && checkpoint.watermark);
  std::string strategy = DescribeWindow(context, window);
  if (facts.RemovesAbsent()) strategy += ", and compared all keys";
  if (found.had_missed_rows)
    strategy += "; the cursor had missed rows, so read all rows, compared with the target";
  return {.changes = std::move(found.changes), .strategy = strategy};
}

Reading ReadWithoutLog(const Context& context, Window& window, const ReadFacts& facts,
                       const catalog::Checkpoint& checkpoint, bool is_recheck) {
  const core::WritePolicy& policy = context.plan.policy();
  XidProbe probe;
  if (core::CanBuildOnLastRun(policy, facts)) {
    probe = ProbeXids(context, checkpoint.xids);
    if (is_recheck) probe.obstacle = "a recheck was asked for";
  }
  Reading reading;
  switch (core::ChooseReadMethod(policy, facts, {.xids = probe.state && probe.obstacle.empty()})) {
    case ReadMethod::kLoad:
      reading = Load(context, window, facts);
      break;
    case ReadMethod::kByXid:
      reading = FollowXids(context, window, facts, probe, *checkpoint.xids);
      break;
    case ReadMethod::kByLog:  // never without one
    case ReadMethod::kByComparison:
      ScanTarget(probe);
      reading = Compare(context, window, facts, probe.obstacle);
      break;
    case ReadMethod::kByCursor:
      reading = FollowCursor(context, window, facts, checkpoint);
      break;
  }
  reading.xids = probe.state;
  reading.fingerprint = std::move(probe.fingerprint);
  return reading;
}

}  // namespace

std::string DescribeWindow(const Context& context, const Window& window) {
  return window.Describe() + " " + context.reader.Transport();
}

Reading ReadChanges(const Context& context, Window& window, const ReadFacts& facts,
                    const catalog::Checkpoint& checkpoint, const Capture* capture,
                    bool is_recheck) {
  if (capture == nullptr) return ReadWithoutLog(context, window, facts, checkpoint, is_recheck);
  const core::WritePolicy& policy = context.plan.policy();
  LogProbe probe{.obstacle = "the run reads only part of the table, or shares its rows"};
  if (capture->log == nullptr || core::CanBuildOnLastRun(policy, facts))
    probe = ProbeLog(context, *capture, checkpoint.captured, facts.DecidesAbsent());
  if (is_recheck && probe.next) probe.obstacle = "a recheck was asked for";

  if (core::ChooseReadMethod(policy, facts, {.log = probe.obstacle.empty()}) ==
      ReadMethod::kByLog) {
    if (std::optional<LogReading> found =
            ReadByLog(context, *capture, probe, *checkpoint.captured)) {
      const char* why_ids = capture->log->is_skipped()
                                ? ", to skip a long stretch of the log"
                                : ", since the source table has a new partition";
      return {.changes = std::move(found->changes),
              .strategy = found->keys
                              ? "read the rows of " + std::to_string(*found->keys) +
                                    " key(s) in the source's log " + context.reader.Transport()
                              : DescribeXids(context, facts) + why_ids,
              .captured = probe.next,
              .is_by_log = true};
    }
  }
  Reading reading = ReadWithoutLog(context, window, facts, checkpoint, is_recheck);
  reading.captured = probe.next;
  if (!facts.target_is_empty || !probe.next) reading.capture_obstacle = probe.obstacle;
  return reading;
}

void AdvanceCheckpoint(const Reading& reading, const Window& window, uint64 fingerprint_change,
                       catalog::Checkpoint& checkpoint) {
  window.Advance(checkpoint);
  checkpoint.starts_over = false;
  checkpoint.captured = reading.captured;
  checkpoint.xids = reading.xids;
  if (checkpoint.xids) checkpoint.xids->target_fingerprint ^= fingerprint_change;
}

}  // namespace tablesync::read
