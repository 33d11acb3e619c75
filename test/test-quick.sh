#!/bin/bash
# A first answer after an edit: an unoptimised build, the short suites, and two files of TAP tests.
set -euo pipefail

QUICK=1 TABLESYNC_READERS=${TABLESYNC_READERS:-copy} TAP_TESTS=${TAP_TESTS:-cursors.pl xid_method.pl} \
  exec "$(dirname "$0")/test.sh"
