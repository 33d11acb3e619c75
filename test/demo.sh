#!/bin/bash
# Mirrors a small MariaDB shop into a throwaway warehouse. `make demo PSQL=1` stays in psql.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=test/lib/sandbox.sh
source test/lib/sandbox.sh

# show_progress PARTS: turns the commands that make traces into a line for each part that it compiles.
show_progress() {
  local line started=0
  while IFS= read -r line; do
    if [[ $line =~ \ -c\ .*\ -o\ build/[^/]+/([^.]+) ]]; then
      printf '  [%2d/%d] compiling %s\n' $((++started)) "$1" "${BASH_REMATCH[1]}"
    elif [[ $line == Building* ]]; then
      echo "$line. The first time, this takes a few minutes."
    fi
  done
}

install_build_packages
install_mariadb
open_sandbox
parts=$(run_make print-units | wc -l)
MAKE_ARGUMENTS="${MAKE_ARGUMENTS:-} --trace" install_privately > >(show_progress "$parts")

echo 'Starting a warehouse on PostgreSQL, and a shop on MariaDB'
port=$(free_port)
start_postgres warehouse "$port" "shared_preload_libraries = 'pg_tablesync'"
warehouse="host=$sandbox/warehouse port=$port user=postgres"

port=$(free_port)
start_mysql shop "$port" --log-bin=binlog --binlog-format=ROW --server-id=1
mysql_client shop --execute "CREATE DATABASE shop; CREATE USER reader@'127.0.0.1'
  IDENTIFIED BY 'secret'; GRANT SELECT ON shop.* TO reader@'127.0.0.1';
  GRANT REPLICATION SLAVE, BINLOG MONITOR ON *.* TO reader@'127.0.0.1'"
uri=mysql://reader:secret@127.0.0.1:$port/shop
shop=(mariadb --no-defaults "--socket=$sandbox/shop/socket" --user=root shop)

say() { printf '\n-- %s\n' "$1"; }
in_shop() {
  local sql
  sql=$(cat)
  echo "$sql"
  "${shop[@]}" <<<"$sql"
}
in_warehouse() { psql --quiet --echo-queries --variable ON_ERROR_STOP=1 "$warehouse"; }
# Waits until a query has a row.
await() {
  PGOPTIONS='-c statement_timeout=60s' psql --quiet "$warehouse" --command "DO \$\$ BEGIN
    WHILE NOT EXISTS ($1) LOOP PERFORM pg_sleep(0.005), pg_stat_clear_snapshot(); END LOOP; END \$\$"
}
results="job, status, rows_inserted, rows_updated, rows_deleted"

"${shop[@]}" <<'SQL'
CREATE TABLE customers (id int PRIMARY KEY, name varchar(40), city varchar(40));
CREATE TABLE orders (id int PRIMARY KEY, customer_id int, total decimal(8,2));
INSERT INTO customers VALUES (1, 'Corner Bakery', 'Lisbon'), (2, 'Harbour Books', 'Oslo');
INSERT INTO orders VALUES (1, 1, 19.90), (2, 1, 5.00), (3, 2, 120.00);
SQL

say 'With the extension, three statements mirror the shop.'
in_warehouse <<SQL
CREATE EXTENSION pg_tablesync;
SELECT sync_add_source('shop', '$uri');
SELECT sync_add_tables('shop', 'dw');
SELECT $results FROM sync_run('shop');
SQL

say 'The shop changes, and gets a new column.'
in_shop <<'SQL'
UPDATE orders SET total = 24.90 WHERE id = 1;
DELETE FROM orders WHERE id = 2;
ALTER TABLE customers ADD tier varchar(10) DEFAULT 'basic';
SQL

say 'The next run writes only the differences.'
in_warehouse <<SQL
SELECT $results FROM sync_run('shop');
SELECT * FROM dw.customers c JOIN dw.orders o ON o.customer_id = c.id ORDER BY o.id;
SQL

say "A continuous job reads the shop's log, and a change arrives by itself."
in_warehouse <<SQL
SELECT sync_add_source('shop', '$uri', capture => 'log', replace => true);
SELECT sync_alter_group('shop', schedule => 'continuous');
SQL
await "SELECT FROM pg_stat_activity WHERE query = 'waiting for changes'"
in_shop <<<'INSERT INTO orders VALUES (4, 2, 42.00);'
start=${EPOCHREALTIME/./}
await 'SELECT FROM dw.orders WHERE id = 4'
say "It was there after $(((${EPOCHREALTIME/./} - start) / 1000)) ms."
in_warehouse <<'SQL'
SELECT * FROM dw.orders ORDER BY id;
SELECT job, health, last_success FROM sync_status ORDER BY job;
SQL

if [[ -n ${PSQL:-} ]]; then
  say "Both servers last until you quit. To change the shop: \\! ${shop[*]}"
  psql "$warehouse"
fi
