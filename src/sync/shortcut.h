// The transaction-id shortcut: on a PostgreSQL table, the rows that changed since a run are among
// those written by transactions that had not ended at its snapshot.
//
// That replaces a comparison only while everything else is as that run left it. Each run stores
// the facts that the next one needs to check this.
#pragma once

#include "sync/seal.h"

namespace tablesync::sync {

class Shortcut : pg::Pinned {
 public:
  // For a run that is about to read the whole source, and has not written yet.
  Shortcut(const Plan& plan, const Target& target, const core::Options& last_run,
           bool target_is_empty);

  // Why this run must compare everything. Empty if it need not.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }

  [[nodiscard]] const std::string& ChangedRows() const { return changed_rows_; }
  [[nodiscard]] int64 live_rows() const { return reading_.live_rows; }
  [[nodiscard]] bool hashes_alike() const { return horizon_.hashes_alike; }

  // Gives up the next run's shortcut if the target has changed since it was last sealed.
  void CheckSeal();

  // After the job's own writes.
  void Reseal();

  // For the next run.
  [[nodiscard]] core::Options Facts() const;

 private:
  [[nodiscard]] std::string WhatChanged(const core::Options& last_run) const;

  source::Horizon horizon_;
  std::string columns_;
  std::optional<Seal> seal_;
  Seal::Reading reading_;
  std::string obstacle_;
  std::string changed_rows_;
};

}  // namespace tablesync::sync
