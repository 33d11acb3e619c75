#!/bin/bash
# Times pg_tablesync beside other ways to do the same work, on throwaway servers.
#
#   PART    one or more of the parts below, or `all`
#   SHAPES  some of those in bench/shapes.sh
#   ROWS    rows in the main table (2000000); `scale` has ten times as many
#   LASTS   seconds for which `continuous` writes (60)
#   ROUNDS  alternating rounds for each median (3)
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=test/lib/sandbox.sh
source test/lib/sandbox.sh
# shellcheck source=test/bench/race.sh
source test/bench/race.sh
# shellcheck source=test/bench/contestants.sh
source test/bench/contestants.sh
# shellcheck source=test/bench/parts.sh
source test/bench/parts.sh
# shellcheck source=test/bench/capture.sh
source test/bench/capture.sh
# shellcheck source=test/bench/shapes.sh
source test/bench/shapes.sh

usual='load resync mysql shapes'
others='shaping rejects wrapper cursor wide scale schedule capture capture_scale catch_up continuous'
parts=${PART:-$usual}
[[ $parts != all ]] || parts="$usual $others"
for part in $parts; do
  declare -F "part_$part" >/dev/null && continue
  echo "There is no part $part. Choose from: $usual $others all" >&2
  exit 2
done
rows=${ROWS:-2000000}
rounds=${ROUNDS:-3}

install_build_packages
install_mariadb
install_if_available pgloader pgcopydb
[[ -z ${packaged_major:-} ]] || install_if_available "postgresql-$packaged_major-"{mimeo,mysql-fdw}
open_sandbox
install_privately

warehouse_port=$(free_port)
start_postgres warehouse "$warehouse_port" 'max_wal_size = 16GB' \
  "shared_preload_libraries = 'pg_tablesync'" 'track_commit_timestamp = on'
source_port=$(free_port)
start_postgres source "$source_port" 'max_wal_size = 16GB' 'fsync = off' \
  'wal_level = logical' 'max_slot_wal_keep_size = 16GB'
source_uri=postgresql://reader:secret@127.0.0.1:$source_port/postgres
in_source <test/bench/tables.sql
in_warehouse --variable uri="$source_uri" <<'SQL'
CREATE EXTENSION pg_tablesync;
SELECT FROM sync_add_source('pg', :'uri');
ALTER SERVER pg OPTIONS (SET fetch_size '10000');
SQL

mkdir -p build
results=build/bench.tsv
: >"$results"
echo '| Work | pg_tablesync | Beside | Its time | Times as fast | Also |'
echo '|---|--:|---|--:|--:|---|'
for part in $parts; do
  "part_$part"
done
perl test/bench/chart.pl <"$results" >build/bench.svg
echo 'The chart is in build/bench.svg.'
