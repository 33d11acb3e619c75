// Runs jobs that succeed or fail together. This is the way into the engine, for sync_run and for
// the workers alike. docs/architecture.md follows one run from here through the files.
#pragma once

#include "run/grouping.h"
#include "run/options.h"
#include "run/report.h"
#include "run/waiting.h"

namespace tablesync::run {

struct Outcome {
  std::optional<core::Error> error;
  std::optional<Blocked> blocked;   // it gave way, and is to be called again after Waiting::Await
  std::optional<int64> chunk_rows;  // set if it stopped after a chunk, and is to be called again
};

// Runs in a subtransaction, as the jobs' owner, and leaves the results in `report`. If all went
// well they are logged, together with the rows and the checkpoints. After a failure nothing has
// changed, and it is for the caller to log it.
Outcome RunAtomically(const AtomicRun& run, RunOptions options, Report& report);

}  // namespace tablesync::run
