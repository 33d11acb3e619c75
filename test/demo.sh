#!/bin/bash
# Mirrors a small MariaDB shop into a throwaway warehouse. `make demo PSQL=1` stays in psql.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=test/lib/sandbox.sh
source test/lib/sandbox.sh

install_build_packages
install_mariadb
open_sandbox
install_privately

port=$(free_port)
start_postgres warehouse "$port" "shared_preload_libraries = 'pg_tablesync'"
warehouse="host=$sandbox/warehouse port=$port user=postgres"

port=$(free_port)
if has_extension mysql_fdw; then
  start_mysql shop "$port"
  mysql_client shop --execute "CREATE DATABASE shop; CREATE USER reader@'127.0.0.1'
    IDENTIFIED BY 'secret'; GRANT SELECT ON shop.* TO reader@'127.0.0.1'"
  uri=mysql://reader:secret@127.0.0.1:$port/shop
  shop=(mariadb --no-defaults "--socket=$sandbox/shop/socket" --user=root shop)
else
  echo 'mysql_fdw is not installed, so the shop is a PostgreSQL database.'
  start_postgres shop "$port"
  uri=postgresql://reader:secret@127.0.0.1:$port/postgres
  shop=(psql --quiet "--host=$sandbox/shop" "--port=$port" --username=postgres)
  "${shop[@]}" --command "CREATE ROLE reader LOGIN PASSWORD 'secret' IN ROLE pg_read_all_data"
fi

say() { printf '\n-- %s\n' "$1"; }
in_shop() {
  local sql
  sql=$(cat)
  echo "$sql"
  "${shop[@]}" <<<"$sql"
}
in_warehouse() { psql --quiet --echo-queries --variable ON_ERROR_STOP=1 "$warehouse"; }
results="job, status, rows_inserted, rows_updated, rows_deleted"

"${shop[@]}" <<'SQL'
CREATE TABLE customers (id int PRIMARY KEY, name varchar(40), city varchar(40));
CREATE TABLE orders (id int PRIMARY KEY, customer_id int, total decimal(8,2));
INSERT INTO customers VALUES (1, 'Corner Bakery', 'Lisbon'), (2, 'Harbour Books', 'Oslo');
INSERT INTO orders VALUES (1, 1, 19.90), (2, 1, 5.00), (3, 2, 120.00);
SQL

say 'Three statements mirror the shop.'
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

say 'With a schedule, a change arrives by itself.'
in_warehouse <<<"SELECT sync_alter_group('shop', schedule => '2 seconds');"
in_shop <<<'INSERT INTO orders VALUES (4, 2, 42.00);'
for _ in {1..100}; do
  [[ -z $(psql -At "$warehouse" --command 'SELECT id FROM dw.orders WHERE id = 4') ]] || break
  sleep 0.2
done
in_warehouse <<'SQL'
SELECT * FROM dw.orders ORDER BY id;
SELECT job, health, last_success FROM sync_status ORDER BY job;
SQL

if [[ -n ${PSQL:-} ]]; then
  say "Both servers last until you quit. To change the shop: \\! ${shop[*]}"
  psql "$warehouse"
fi
