#!/bin/bash
# Times pg_tablesync beside other ways to do the same work, on throwaway servers.
#
#   PARTS   some of: load shaping resync mysql cursor wide scale schedule
#   ROWS    rows in the main table (2000000); `scale` has ten times as many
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

rows=${ROWS:-2000000}
rounds=${ROUNDS:-3}

install_build_packages
install_mariadb
install_if_available pgloader ${packaged_major:+"postgresql-$packaged_major-mimeo"}
open_sandbox
install_privately

warehouse_port=$(free_port)
start_postgres warehouse "$warehouse_port" 'max_wal_size = 16GB' \
  "shared_preload_libraries = 'pg_tablesync'"
source_port=$(free_port)
start_postgres source "$source_port" 'max_wal_size = 16GB' 'fsync = off'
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
for part in ${PARTS:-load shaping resync mysql cursor wide scale schedule}; do
  "part_$part"
done
perl test/bench/chart.pl <"$results" >build/bench.svg
echo 'The chart is in build/bench.svg.'
