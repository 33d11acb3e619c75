# shellcheck shell=bash disable=SC2154 # the variables are bench.sh's
# The ways to fill a table. Each fills the one of its own name from $schema.$table, and leaves it
# with a primary key.

# shellcheck disable=SC2034 # race.sh reads it
declare -A labels=(
  [pipe]='binary COPY pipe'
  [client_pipe]='client pipe'
  [wrapper]='INSERT over the wrapper'
  [pgloader]='pgloader'
  [pgcopydb]='pgcopydb'
  [mimeo_copy]='mimeo'
  [by_hand]='stage, MERGE and DELETE'
)

start_empty() { :; }

empty_target() {
  in_warehouse -c "DROP TABLE IF EXISTS $1"
  [[ $1 == ours ]] || in_warehouse -c "CREATE TABLE $1 (LIKE $schema.$table)"
}

add_key() {
  in_warehouse -c "ALTER TABLE $1 ADD PRIMARY KEY (id)"
}

# shellcheck disable=SC2120 # parts.sh passes more arguments for the job
define_ours() {
  in_warehouse -c "SELECT FROM sync_refresh_source('$schema')" -c "DROP TABLE IF EXISTS ours" \
    -c "SELECT sync_create_job('ours', '$schema.$table', 'ours', replace => true ${1:-})" >/dev/null
}

run_ours() {
  in_warehouse -c "SELECT sync_run('ours')"
}

run_pipe() {
  psql -q "$source_uri" -c "COPY $table TO STDOUT (FORMAT binary)" |
    in_warehouse -c 'COPY pipe FROM STDIN (FORMAT binary)'
  add_key pipe
}

# Only its step that copies rows, in two parts at once. It needs the same name on both sides.
run_pgcopydb() {
  printf '[include-only-table]\npublic.%s\n' "$table" >"$sandbox/filters"
  in_warehouse -c "ALTER TABLE pgcopydb RENAME TO $table"
  rm -rf "$sandbox/pgcopydb"
  pgcopydb copy table-data --dir "$sandbox/pgcopydb" --source "$source_uri" --table-jobs 2 \
    --target "host=$sandbox/warehouse port=$warehouse_port user=postgres dbname=postgres" \
    --split-tables-larger-than 64MB --filters "$sandbox/filters" 2>"$sandbox/pgcopydb.log" ||
    cat "$sandbox/pgcopydb.log" >&2
  in_warehouse -c "ALTER TABLE $table RENAME TO pgcopydb"
  add_key pgcopydb
}

run_client_pipe() {
  mariadb --no-defaults --host 127.0.0.1 --port "$mysql_port" --user reader --password=secret \
    --quick --batch --skip-column-names --execute "SELECT * FROM shop.$table" |
    in_warehouse -c 'COPY client_pipe FROM STDIN'
  add_key client_pipe
}

run_wrapper() {
  in_warehouse -c "INSERT INTO wrapper SELECT * FROM $wrapped"
  add_key wrapper
}

run_pgloader() {
  cat >"$sandbox/load" <<EOF
LOAD DATABASE FROM mysql://reader:secret@127.0.0.1:$mysql_port/shop
  INTO postgresql://postgres@unix:$sandbox/warehouse:$warehouse_port/postgres
  WITH data only, prefetch rows = 10000
  ALTER TABLE NAMES MATCHING '$table' RENAME TO 'pgloader'
  ALTER SCHEMA 'shop' RENAME TO 'public';
EOF
  pgloader --quiet --root-dir "$sandbox/pgloader" "$sandbox/load"
  add_key pgloader
}

define_mimeo() {
  in_warehouse >/dev/null <<SQL
CREATE EXTENSION dblink; CREATE SCHEMA mimeo; CREATE EXTENSION mimeo SCHEMA mimeo;
INSERT INTO mimeo.dblink_mapping_mimeo (data_source, username, pwd)
VALUES ('host=127.0.0.1 port=$source_port dbname=postgres', 'reader', 'secret');
SELECT mimeo.table_maker('public.$table', 1, p_dest_table := 'public.mimeo_copy',
  p_index := false, p_pulldata := false);
SQL
}

run_mimeo_copy() {
  in_warehouse -c "SELECT mimeo.refresh_table('public.mimeo_copy')"
  add_key mimeo_copy
}

run_by_hand() {
  local columns
  columns=$(in_warehouse -c "SELECT string_agg('@.' || attname, ', ') FROM pg_attribute
    WHERE attrelid = 'by_hand'::regclass AND attnum > 0")
  in_warehouse <<SQL
BEGIN;
CREATE TEMP TABLE stage AS SELECT * FROM $wrapped;
ANALYZE stage;
MERGE INTO by_hand t USING stage s ON t.id = s.id
WHEN MATCHED AND (${columns//@/t}) IS DISTINCT FROM (${columns//@/s})
  THEN UPDATE SET (${columns//@./}) = (${columns//@/s})
WHEN NOT MATCHED THEN INSERT VALUES (${columns//@/s});
DELETE FROM by_hand t WHERE NOT EXISTS (SELECT FROM stage s WHERE s.id = t.id);
COMMIT;
SQL
}

# Gives both mirrors the rows that they start from.
fill_mirrors() {
  define_ours
  run_ours >/dev/null
  in_warehouse -c 'DROP TABLE IF EXISTS by_hand' -c 'CREATE TABLE by_hand AS TABLE ours'
  add_key by_hand
  in_warehouse -c 'VACUUM ANALYZE ours, by_hand'
}
