# shellcheck shell=bash disable=SC2154 # the variables are bench.sh's
# The pieces of work that are timed.

# use_table NAME SHAPE ROWS
use_table() {
  schema=pg table=$1 wrapped=pg.$1
  [[ -z $(in_source -c "SELECT to_regclass('$1')") ]] || return 0
  in_source -c "CALL make_$2('$1', $3)" -c "VACUUM ANALYZE $1"
}

change_source() {
  if [[ $schema == pg ]]; then
    in_source -c "$1" -c "VACUUM $table"
  else
    mysql_client mysql shop --execute "$1"
  fi
}

change_nothing() { :; }

# update_share ROUND ONE_IN DELETES
update_share() {
  local spacing=$((table_rows / ($3 + ($3 == 0))))
  local number=id
  if [[ $table == wide ]]; then number=customer; fi
  change_source "UPDATE $table SET note = concat(note, $1) WHERE $number % $2 = $1 % $2;
    DELETE FROM $table WHERE $number % $spacing = 500 + $1 AND $3 > 0"
}
change_few() { update_share "$1" 1000 100; }
change_percent() { update_share "$1" 100 0; }
change_all() { update_share "$1" 1 0; }

note() {
  echo "| $1 | | | | | $2 |"
}

part_load() {
  local rivals=(pipe wrapper)
  use_table narrow narrow "$rows"
  define_ours
  if command -v pgcopydb >/dev/null; then rivals+=(pgcopydb); fi
  if has_extension mimeo; then define_mimeo && rivals+=(mimeo_copy); fi
  race 'PostgreSQL first load' start_empty ours "${rivals[@]}"
}

# The shaped table has other columns than the source, so its check lists them.
part_shaping() {
  local round shaped='' plain=''
  use_table narrow narrow "$rows"
  define_ours
  in_warehouse -c "SELECT sync_create_job('shaped', 'pg.narrow', 'shaped', naming => 'snake_case',
    rename => '{\"note\": \"remark\"}', synced_at => '_synced_at')" >/dev/null
  for ((round = 1; round <= 2 * rounds; round++)); do
    in_warehouse -c 'DROP TABLE IF EXISTS ours, shaped' -c CHECKPOINT
    shaped+=" $(timed in_warehouse -c "SELECT sync_run('shaped')")"
    in_warehouse -c CHECKPOINT
    plain+=" $(timed run_ours)"
  done
  check_target '(SELECT id, customer, amount, status, remark, score, day, changed FROM shaped)' \
    "$(source_digest)"
  report 'Load with naming, rename and synced_at' "$(median "$shaped")" 'without them' "$(median "$plain")"
}

# Loads with and without on_bad_row, into a new table and into one with a key and a constraint.
part_rejects() {
  local round name limit
  local -A times
  use_table narrow narrow "$rows"
  for name in strict clean dirty new_strict new_clean; do
    in_warehouse -c "SELECT FROM sync_refresh_source('pg')" -c "SELECT sync_create_job('$name', 'pg.narrow',
      '$name', on_bad_row => '$([[ $name == *strict ]] && echo fail || echo set_aside)')" >/dev/null
  done
  for ((round = 1; round <= 2 * rounds; round++)); do
    for name in strict clean dirty new_strict new_clean; do
      limit=$([[ $name == dirty ]] && echo 7 || echo -1)
      in_warehouse -c "DROP TABLE IF EXISTS $name"
      [[ $name == new* ]] || in_warehouse -c "CREATE TABLE $name (LIKE pg.narrow, PRIMARY KEY (id),
        CHECK (id % $((rows / 100)) <> $limit))"
      in_warehouse -c CHECKPOINT
      times[$name]+=" $(timed in_warehouse -c "SELECT sync_run('$name')")"
    done
  done
  for name in clean new_clean; do check_target "$name" "$(source_digest)"; done
  check_target "(TABLE dirty UNION ALL SELECT * FROM clean
    WHERE id IN (SELECT (key ->> 'id')::bigint FROM sync_rejects))" "$(source_digest)"
  report 'Load into a new table, setting no row aside' "$(median "${times[new_clean]}")" \
    "on_bad_row => 'fail'" "$(median "${times[new_strict]}")"
  report 'Load into an empty table, setting no row aside' "$(median "${times[clean]}")" \
    "on_bad_row => 'fail'" "$(median "${times[strict]}")"
  report 'The same, setting 100 rows aside' "$(median "${times[dirty]}")" 'none' "$(median "${times[clean]}")"
  in_warehouse -c 'DROP TABLE strict, clean, dirty, new_strict, new_clean'
}

part_resync() {
  use_table narrow narrow "$rows"
  table_rows=$rows
  fill_mirrors
  race 'PostgreSQL mirror, nothing changed' change_nothing ours by_hand
  race 'PostgreSQL mirror, 0.1% updated and 100 deleted' change_few ours by_hand
  race 'PostgreSQL mirror, 1% updated' change_percent ours by_hand
  race 'PostgreSQL mirror, every row updated' change_all ours by_hand
}

# use_mysql_table NAME ROWS: a copy of that table of the PostgreSQL source.
use_mysql_table() {
  if [[ -z ${mysql_port:-} ]]; then
    mysql_port=$(free_port)
    mysql_uri=mysql://reader:secret@127.0.0.1:$mysql_port/shop
    start_mysql mysql "$mysql_port" --innodb-buffer-pool-size=1G --local-infile=1 --log-bin=binlog \
      --binlog-format=ROW --server-id=1 --sync-binlog=0 \
      ${TABLESYNC_MYSQLD:+--gtid-mode=ON --enforce-gtid-consistency=ON}
    mysql_client mysql --execute "CREATE DATABASE shop; CREATE USER reader@'127.0.0.1' IDENTIFIED BY 'secret';
      GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reader@'127.0.0.1'"
    in_warehouse -c "SELECT FROM sync_add_source('my', '$mysql_uri')"
  fi
  if [[ -z $(mysql_client mysql shop --execute "SHOW TABLES LIKE '$1'") ]]; then
    use_table "$1" narrow "$2"
    in_source -c "COPY (TABLE $1 ORDER BY id) TO STDOUT" |
      mysql_client mysql shop --local-infile=1 --execute "SET sql_log_bin = 0;
        CREATE TABLE $1 (id bigint PRIMARY KEY, customer int, amount decimal(12,2),
          status varchar(20), note varchar(100), score double, day date, changed datetime(6));
        LOAD DATA LOCAL INFILE '/dev/stdin' INTO TABLE $1; ANALYZE TABLE $1" >/dev/null
  fi
  schema=my table=$1 wrapped=my.$1
  use_mysql_fdw
}

# Declares $table through mysql_fdw as well, which the rivals then read.
use_mysql_fdw() {
  has_extension mysql_fdw || return 0
  in_warehouse <<SQL
SELECT FROM sync_refresh_source('my');
CREATE EXTENSION IF NOT EXISTS mysql_fdw;
CREATE SERVER IF NOT EXISTS theirs FOREIGN DATA WRAPPER mysql_fdw
  OPTIONS (host '127.0.0.1', port '$mysql_port', fetch_size '10000');
CREATE USER MAPPING IF NOT EXISTS FOR CURRENT_USER SERVER theirs OPTIONS (username 'reader', password 'secret');
CREATE SCHEMA IF NOT EXISTS theirs;
CREATE FOREIGN TABLE IF NOT EXISTS theirs.$table (id bigint, customer int, amount numeric(12,2), status varchar(20),
  note varchar(100), score float8, day date, changed timestamp) SERVER theirs OPTIONS (dbname 'shop');
SQL
  # shellcheck disable=SC2034 # contestants.sh reads it
  wrapped=theirs.$table
}

# Each scan fetches every column, and is checked against the source.
part_wrapper() {
  local round ours='' theirs='' expected
  if ! has_extension mysql_fdw; then
    note 'Scan of a MySQL table' 'skipped: mysql_fdw is not installed'
    return
  fi
  use_mysql_table narrow "$rows"
  for ((round = 1; round <= rounds; round++)); do
    ours+=" $(timed in_warehouse -c 'SELECT count(whole) FROM my.narrow whole')"
    theirs+=" $(timed in_warehouse -c 'SELECT count(whole) FROM theirs.narrow whole')"
  done
  expected=$(source_digest)
  check_target my.narrow "$expected"
  check_target theirs.narrow "$expected"
  report 'Scan of a MySQL table through tablesync_fdw' "$(median "$ours")" mysql_fdw "$(median "$theirs")"
}

part_mysql() {
  local rivals=(client_pipe wrapper)
  if command -v pgloader >/dev/null; then rivals+=(pgloader); fi
  use_mysql_table narrow "$rows"
  table_rows=$rows
  define_ours
  race 'MySQL first load' start_empty ours "${rivals[@]}"
  in_warehouse -c 'DROP TABLE ours'
  note 'MySQL first load' "$(peak_memory "SELECT sync_run('ours')") MB"
  fill_mirrors
  race 'MySQL mirror, 0.1% updated and 100 deleted' change_few ours by_hand
}

time_small_upserts() {
  local round taken=
  use_table "$1" narrow "$2"
  in_source -c "CREATE INDEX ON $table (changed)"
  define_ours ", mode => 'upsert', cursor => 'changed', lookback => '0'"
  run_ours >/dev/null
  for ((round = 1; round <= 5 * rounds; round++)); do
    change_source "UPDATE $table SET changed = clock_timestamp()
      WHERE id IN (SELECT n * $(($2 / 101)) + $round FROM generate_series(1, 100) n)"
    taken+=" $(timed run_ours)"
  done
  check_target ours "$(source_digest)" || return
  median "$taken"
}

part_cursor() {
  local large small
  large=$(time_small_upserts cursor_large "$rows")
  small=$(time_small_upserts cursor_small $((rows / 10)))
  report 'Cursor upsert of 100 rows' "$large" 'the same on a tenth of the rows' "$small"
}

part_wide() {
  table_rows=$((rows / 4))
  use_table wide wide "$table_rows"
  define_ours
  race 'Wide table, first load' start_empty ours pipe wrapper
  fill_mirrors
  race 'Wide table, 0.1% updated and 100 deleted' change_few ours by_hand
}

profile() {
  local start memory
  in_warehouse -c CHECKPOINT
  start=${EPOCHREALTIME/./}
  memory=$(peak_memory "SELECT count(*) FROM $1")
  echo "$((${EPOCHREALTIME/./} - start)) $memory"
}

scale_works=('mirror, first load' 'history, first load' 'history, 0.1% updated and 100 deleted'
  'history, full comparison' sync_diff)

# Prints the time and the memory of each of scale_works, for $table.
profile_table() {
  define_ours
  profile "sync_run('ours')"
  check_target ours "$(source_digest)"
  define_ours ", mode => 'history'"
  profile "sync_run('ours')"
  change_few "$1"
  profile "sync_run('ours')"
  check_target "(SELECT id, customer, amount, status, note, score, day, changed FROM ours
    WHERE totimestamp IS NULL)" "$(source_digest)"
  profile "sync_run('ours', recheck => true)"
  profile "sync_diff('ours')"
}

part_scale() {
  local round size i time memory
  local -A times memories sizes=([small]=$rows [large]=$((rows * 10)))
  for ((round = 1; round <= rounds; round++)); do
    for size in small large; do
      use_table "scale_$size" narrow "${sizes[$size]}"
      table_rows=${sizes[$size]} profile_table "$round" >"$sandbox/profile"
      i=0
      while read -r time memory; do
        times[$size$i]+=" $time" memories[$size$i]+=" $memory"
        i=$((i + 1))
      done <"$sandbox/profile"
    done
  done
  for i in "${!scale_works[@]}"; do
    report "Ten times the rows: ${scale_works[i]}" "$(median "${times[large$i]}")" \
      'the same on a tenth of the rows' "$(median "${times[small$i]}")" \
      "$(median "${memories[large$i]}") MB, and $(median "${memories[small$i]}") MB"
  done
  in_warehouse -c "SELECT FROM sync_drop_job('ours')"
  in_source -c 'DROP TABLE scale_large' -c "CREATE TABLE huge AS SELECT n AS id,
    (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 32768) i) || n AS value
    FROM generate_series(1, $((rows / 1000))) n"
  table=huge
  define_ours ", key => 'id'"
  note "$((rows / 1000)) rows of 1 MB: load, and comparison" \
    "$(peak_memory "SELECT sync_run('ours')") MB, and $(peak_memory "SELECT sync_run('ours')") MB"
}

part_schedule() {
  use_table small narrow 100
  in_warehouse <test/bench/schedule.sql
}
