// The transaction-id shortcut: on a PostgreSQL table, the rows that changed since a run are among
// those written by transactions that had not ended at its snapshot.
//
// That replaces a comparison only while everything else is as that run left it. Each run stores
// the facts that the next one needs to check this.
#pragma once

#include "sync/seal.h"

namespace tablesync::sync {

class Shortcut : pg::NonCopyable {
 public:
  // For a run that is about to read the whole source, and has not written yet.
  Shortcut(const Plan& plan, const Target& target, core::Options last_run);

  // Why this run must compare everything. Empty if it need not, provided that the target is intact.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }
  [[nodiscard]] std::string ChangedRows() const;
  [[nodiscard]] bool hashes_alike() const { return horizon_.hashes_like_warehouse; }

  // Scans the target. Returns whether it is as the last run left it.
  bool CheckTarget();
  [[nodiscard]] int64 live_rows() const { return reading_.live_rows; }

  // All of the job's own writes are told here, so that the next run knows them from others'.
  void Track(const pg::RowStore& keys, const std::function<void()>& write);
  [[nodiscard]] Seal::Reading reading() const { return reading_; }
  void RollBackTo(Seal::Reading earlier) { reading_ = earlier; }
  void TrackLoaded(uint64 versions) { reading_.digest ^= versions; }

  // The counts show that ids have missed a change.
  void Distrust() {
    obstacle_ = "the source's row count cannot be explained by its new transactions";
  }

  // For the next run.
  [[nodiscard]] core::Options Facts() const;

 private:
  [[nodiscard]] std::string WhatChanged() const;

  const Target& target_;
  core::Options last_run_;
  source::Horizon horizon_;
  std::string columns_;
  std::optional<Seal> seal_;
  Seal::Reading reading_;
  std::string obstacle_;
};

}  // namespace tablesync::sync
