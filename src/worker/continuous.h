// Keeps the jobs of one atomic run in step, for schedule => 'continuous'.
//
// It keeps its connections, listens to the sources' logs, and makes an ordinary attempt whenever
// they show a change. It also makes one every few seconds, for what no log shows. It ends when the
// jobs are altered or it fails, and the scheduler then starts another.
#pragma once

#include "run/atomic_run.h"

namespace tablesync::worker {

// `report` has the records that say `running`. It returns when there is reason to end, and has
// then logged how the records ended.
void RunContinuously(const run::AtomicRun& atomic_run, run::Report& report);

}  // namespace tablesync::worker
