#include "read/by_xid.h"

#include "read/absent_by_counts.h"
#include "read/source_rows.h"
#include "source/postgres/horizon.h"

namespace tablesync::read {
namespace {

using catalog::XidState;

// Well within the 2^31 in which transaction ids can be compared.
constexpr int64 kLongestDistance = int64{1} << 30U;

constexpr const char* kChangedTarget = "someone else changed the target";
constexpr const char* kFarApart = "the source's transaction ids are too far from the last run's";

bool AreFarApart(const core::XidSnapshot& last, const core::XidSnapshot& now) {
  return now.next < last.next || now.next - last.oldest_running >= kLongestDistance;
}

std::string WhatChanged(const std::optional<XidState>& last, const XidState& now) {
  if (!last) return "no earlier run of this definition can be built on";
  if (last->server != now.server) return "the source has restarted or was replaced";
  if (!core::AddedParts(last->tables, now.tables))
    return "the source table was rewritten or replaced";
  if (last->source_columns != now.source_columns) return "the source's columns or enums changed";
  if (last->read_columns != now.read_columns) return "the columns that are read changed";
  if (!core::AddedParts(last->target_partitions, now.target_partitions)) return kChangedTarget;
  return AreFarApart(last->snapshot, now.snapshot) ? kFarApart : "";
}

struct NewRows {
  std::string is_new;  // the condition for the source
  // The target's live rows, or nothing if someone else has changed it. It is called again if the
  // run has written some of the rows early.
  std::function<std::optional<int64>(bool is_written)> count_target;
  bool finds_absent = false;
  bool hashes_like_warehouse = false;
};

std::optional<ChangeSet> ReadNewRows(const Context& context, const NewRows& wanted,
                                     std::string& obstacle) {
  const source::ReadStats before = context.stats;
  const auto give_up = [&](const char* why) {
    obstacle = why;
    context.stats.DiscardRowsSince(before);
    return std::nullopt;
  };
  if (!AllHaveKeys(*context.earlier_rejects)) return give_up(kKeylessReject);

  // The source looks for its changes while we scan the target. Our speed depends on that order.
  int64 in_source = 0;
  SourceRows rows(context, {.condition = wanted.is_new,
                            .table_rows = &in_source,
                            .retry = RetryBeside(context, wanted.is_new)});
  std::optional<int64> live_rows = wanted.count_target(/*is_written=*/false);
  if (!live_rows) {
    while (rows.Next() != nullptr) {  // the connection is free only at the end of a result
    }
    return give_up(kChangedTarget);
  }
  if (context.progress != nullptr) context.progress->Expect(-1);
  ChangeSet changes{.rows = std::make_unique<pg::RowStore>(context.target.Types())};
  bool is_written = false;
  while (const pg::Row* row = rows.Next()) {
    changes.rows->Add(*row);
    is_written |= OfferEarly(context, changes.rows);
  }
  if (is_written) live_rows = wanted.count_target(is_written);

  const core::Rejects& rejects = context.stats.rejects;
  if (std::any_of(rejects.begin(), rejects.end(),
                  [](const core::Reject& reject) { return reject.target_key.empty(); }))
    return give_up(kKeylessReject);
  // The source counts its bad rows too.
  const Rows with_rejected = rejects.empty() ? nullptr : RejectedKeys(context.target, rejects);
  if (with_rejected) with_rejected->AddAll(*changes.rows->Scan());
  const pg::RowStore& changed = with_rejected ? *with_rejected : *changes.rows;
  const Surplus surplus = CountSurplus(context, changed, live_rows.value(), in_source);
  if (surplus.rows >= 0 && wanted.finds_absent)
    changes.absent = FindAbsentByCounts(context, changed, surplus, wanted.hashes_like_warehouse);
  if (surplus.rows < 0 || (wanted.finds_absent && !changes.absent))
    return give_up("the source's row count cannot be explained by its new transactions");
  return changes;
}

}  // namespace

XidProbe ProbeXids(const Context& context, const std::optional<XidState>& last_run) {
  const source::Horizon horizon = context.reader.ReadHorizon(context.target.SourceColumns());
  if (!horizon.obstacle.empty()) return {.obstacle = horizon.obstacle};
  if (!horizon.may_read_ids) return {.obstacle = "the login has only column privileges"};
  if (!context.target.keys_are_unique) return {.obstacle = "the source does not enforce the key"};
  if (std::string obstacle = target::FingerprintObstacle(context.target); !obstacle.empty()) {
    return {.obstacle = std::move(obstacle)};
  }
  auto fingerprint = std::make_unique<target::Fingerprint>(context.target);
  const XidState state{.snapshot = horizon.snapshot,
                       .server = horizon.server,
                       .source_columns = horizon.columns,
                       .read_columns = ReadColumns(context),
                       .tables = horizon.tables,
                       .target_partitions = target::PartitionsOf(context.target),
                       .target_fingerprint = fingerprint->OfEmptyTarget()};
  return {.obstacle = WhatChanged(last_run, state),
          .hashes_like_warehouse = horizon.hashes_like_warehouse,
          .state = state,
          .fingerprint = std::move(fingerprint)};
}

std::optional<ChangeSet> ReadByXid(const Context& context, XidProbe& probe,
                                   const XidState& last_run, bool finds_absent) {
  const auto count_target = [&](bool is_written) -> std::optional<int64> {
    const target::Fingerprint::Scanned scanned = probe.fingerprint->Scan();
    probe.state->target_fingerprint = scanned.digest;
    if (!is_written && scanned.digest != last_run.target_fingerprint) return std::nullopt;
    return scanned.live_rows;
  };
  return ReadNewRows(context,
                     {.is_new = source::WrittenSince(
                          last_run.snapshot.LowestNewIn(probe.state->snapshot),
                          core::AddedParts(last_run.tables, probe.state->tables).value()),
                      .count_target = count_target,
                      .finds_absent = finds_absent,
                      .hashes_like_warehouse = probe.hashes_like_warehouse},
                     probe.obstacle);
}

std::optional<ChangeSet> ReadSinceSnapshot(const Context& context,
                                           const core::XidSnapshot& last_run,
                                           const core::Names& new_partitions, bool finds_absent,
                                           std::string& obstacle) {
  const source::Horizon horizon = context.reader.ReadHorizon(context.target.SourceColumns());
  obstacle = horizon.obstacle.empty() && AreFarApart(last_run, horizon.snapshot) ? kFarApart
                                                                                 : horizon.obstacle;
  if (!obstacle.empty()) return std::nullopt;
  return ReadNewRows(
      context,
      {.is_new = source::WrittenSince(last_run.LowestNewIn(horizon.snapshot), new_partitions),
       .count_target = [&](bool /*is_written*/) { return context.target.CountLive(); },
       .finds_absent = finds_absent,
       .hashes_like_warehouse = horizon.hashes_like_warehouse},
      obstacle);
}

void ScanTarget(XidProbe& probe) {
  if (probe.state) probe.state->target_fingerprint = probe.fingerprint->Scan().digest;
}

}  // namespace tablesync::read
