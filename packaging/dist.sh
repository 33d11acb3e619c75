#!/bin/bash
# Packs the last commit as a PGXN distribution. The argument is the version.
set -euo pipefail
cd "$(dirname "$0")/.."

name=pg_tablesync-$1
git diff --quiet HEAD || echo 'Changes that are not committed are left out.' >&2
git archive --format zip --prefix "$name/" --output "$name.zip" HEAD
echo "$name.zip"
