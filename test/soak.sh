#!/bin/bash
# The long runs of the model, fault, leak and memory tests. TABLESYNC_SEED picks other random choices.
set -euo pipefail

export TABLESYNC_FAULTS=${TABLESYNC_FAULTS:-500}
export TABLESYNC_MODEL_STEPS=${TABLESYNC_MODEL_STEPS:-10000}
export TABLESYNC_LEAK_RUNS=${TABLESYNC_LEAK_RUNS:-10000}
export TABLESYNC_MEMORY_SCALE=${TABLESYNC_MEMORY_SCALE:-1}
export PG_TEST_TIMEOUT_DEFAULT=900
SUITES=tap TAP_TESTS=${TAP_TESTS:-model.pl model_ddl.pl model_migrations.pl soak.pl leaks.pl memory.pl limits.pl} \
  exec "$(dirname "$0")/test.sh"
