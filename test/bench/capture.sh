# shellcheck shell=bash disable=SC2154 # the variables are bench.sh's
# The pieces of work that read a source's log.

set_capture() {
  local uri=$source_uri
  [[ $schema == pg ]] || uri=$mysql_uri
  in_warehouse -c "SELECT FROM sync_add_source('$schema', '$uri', capture => '$1', replace => true)"
  [[ $schema != pg ]] || in_warehouse -c "ALTER SERVER pg OPTIONS (SET fetch_size '10000')"
}

# use_logged_table SERVER NAME ROWS
use_logged_table() {
  # shellcheck disable=SC2034 # update_share reads it
  table_rows=$3
  if [[ $1 == PostgreSQL ]]; then
    use_table "$2" narrow "$3"
    in_source -c 'SET client_min_messages = error' -c 'DROP PUBLICATION IF EXISTS tablesync' \
      -c "CREATE PUBLICATION tablesync FOR TABLE $2"
  else
    use_mysql_table "$2" "$3"
  fi
  set_capture log
}

# with_each_log FUNCTION: calls it with each server's name.
with_each_log() {
  local server
  for server in PostgreSQL MySQL; do
    "$1" "$server"
    in_warehouse -c "SELECT FROM sync_drop_job('ours')"
    set_capture none
  done
}

last_strategy() {
  in_warehouse -c "SELECT strategy FROM sync_runs WHERE job = 'ours' ORDER BY run_id DESC LIMIT 1"
}

# require_log_was_read [TEXT]: a strategy with that text will do too.
require_log_was_read() {
  local strategy
  strategy=$(last_strategy)
  [[ $strategy != *"source's log"* && $strategy != *"${1:-"source's log"}"* ]] || return 0
  echo "the last run did not read the log: $strategy" >&2
  return 1
}

resync_by_log() {
  use_logged_table "$1" narrow "$rows"
  fill_mirrors
  race "$1 log, 0.1% updated and 100 deleted" change_few ours by_hand
  require_log_was_read
}
part_capture() { with_each_log resync_by_log; }

# time_few_changes SERVER NAME ROWS: as many changes as change_few makes in $rows rows.
time_few_changes() {
  local round times=
  use_logged_table "$@"
  define_ours
  run_ours >/dev/null
  for ((round = 1; round <= rounds + 2; round++)); do
    change_source "UPDATE $table SET note = 'round $round' WHERE id IN ($(seq -s, "$round" $(($3 * 1000 / rows)) "$3"));
      DELETE FROM $table WHERE id IN ($(seq -s, $((500 + round)) $(($3 / 100)) "$3"))"
    in_warehouse -c CHECKPOINT
    times+=" $(timed run_ours)"
  done
  require_log_was_read
  check_target ours "$(source_digest)"
  our_time=$(median "$times")
}

scale_by_log() {
  local small
  time_few_changes "$1" narrow "$rows"
  small=$our_time
  time_few_changes "$1" capture_large $((rows * 10))
  report "$1 log, the same changes in ten times the rows" "$our_time" 'in the usual table' "$small"
  change_source "UPDATE $table SET customer = customer + 1 WHERE id <= $((rows * 5 / 2))"
  note "$1 log, one transaction of $((rows * 5 / 2)) rows" "$(peak_memory "SELECT sync_run('ours')") MB"
  check_target ours "$(source_digest)"
}
part_capture_scale() { with_each_log scale_by_log; }

# Waits until a query has a row.
await() {
  in_warehouse -c "SET statement_timeout = '10min'" -c "DO \$\$ BEGIN
    WHILE NOT EXISTS ($1) LOOP PERFORM pg_sleep(0.01), pg_stat_clear_snapshot(); END LOOP; END \$\$"
}

# The subscription's time counts from the start of its worker.
part_catch_up() {
  local round ours='' theirs='' last
  use_logged_table PostgreSQL narrow "$rows"
  define_ours
  run_ours >/dev/null
  in_warehouse -c 'CREATE TABLE narrow (LIKE ours INCLUDING INDEXES)' \
    -c "CREATE SUBSCRIPTION rival CONNECTION '$source_uri' PUBLICATION tablesync WITH (binary)"
  await "SELECT FROM pg_subscription_rel WHERE srsubstate = 'r'"
  last=$(in_source -c 'SELECT min(id) FROM narrow WHERE id % 4 = 0')
  for ((round = 1; round <= rounds; round++)); do
    in_warehouse -c 'ALTER SUBSCRIPTION rival DISABLE' -c 'VACUUM ANALYZE ours, narrow'
    await 'SELECT FROM pg_stat_subscription WHERE pid IS NULL'
    change_source "UPDATE narrow SET note = 'round $round' WHERE id % 4 = 0"
    in_warehouse -c CHECKPOINT
    ours+=" $(timed run_ours)"
    require_log_was_read 'to skip a long stretch of the log'
    note "PostgreSQL log, round $round" "$(last_strategy)"
    in_warehouse -c CHECKPOINT -c 'ALTER SUBSCRIPTION rival ENABLE'
    await 'SELECT FROM pg_stat_subscription WHERE pid IS NOT NULL'
    theirs+=" $(timed await "SELECT FROM public.narrow WHERE id = $last AND note = 'round $round'")"
  done
  check_target ours "$(source_digest)"
  check_target public.narrow "$(source_digest)"
  report "PostgreSQL log, $((rows / 4)) rows updated" "$(median "$ours")" 'logical replication' "$(median "$theirs")"
  in_warehouse -c 'DROP SUBSCRIPTION rival' -c 'DROP TABLE public.narrow' -c "SELECT FROM sync_drop_job('ours')"
  set_capture none
}

# write_steadily SECONDS: a thousand transactions a second, each of which stamps one row.
write_steadily() {
  local now="clock_timestamp() AT TIME ZONE 'UTC'" client=(in_source)
  if [[ $schema == my ]]; then now='utc_timestamp(6)' client=(mysql_client mysql shop); fi
  perl -MTime::HiRes=time,sleep -e '($now, $rows, $seconds) = @ARGV; $| = 1; $start = time;
    for $n (1 .. 1000 * $seconds) {
      $early = $start + $n / 1000 - time; sleep $early if $early > 0;
      printf "UPDATE narrow SET status = %s, changed = $now WHERE id = %d;\n", "\x27live\x27", 1 + rand $rows }' \
    "$now" "$rows" "$1" | "${client[@]}"
}

# The processor time of these processes so far, in clock ticks.
ticks() {
  local pid
  for pid in "$@"; do cat "/proc/$pid/stat"; done | awk '{ sum += $14 + $15 } END { print sum }'
}

private_memory() { awk '$1 == "RssAnon:" { print int($2 / 1024) }' "/proc/$1/status"; }

run_continuously() {
  local seconds=${LASTS:-60} waiting="FROM pg_stat_activity WHERE query = 'waiting for changes'"
  local worker warm start took serving ours theirs
  use_logged_table "$1" narrow "$rows"
  define_ours ", schedule => 'continuous'"
  await "SELECT $waiting"
  worker=$(in_warehouse -c "SELECT pid FROM pg_stat_activity WHERE backend_type ~ 'tablesync' AND datname IS NOT NULL
    ORDER BY backend_start DESC LIMIT 1")
  write_steadily 10
  warm=$(private_memory "$worker")
  start=$(in_warehouse -c "SELECT now() AT TIME ZONE 'UTC'")
  took=$(timed write_steadily "$seconds")
  sleep 3
  note "$1, continuous at $((seconds * 1000000000 / took)) transactions a second" "$(in_warehouse -c "
    SELECT format('lag %s s at the median, %s s at the 99th percentile',
      round(percentile_disc(0.5) WITHIN GROUP (ORDER BY lag), 2), round(percentile_disc(0.99) WITHIN GROUP (ORDER BY lag), 2))
    FROM (SELECT extract(epoch FROM pg_xact_commit_timestamp(xmin) AT TIME ZONE 'UTC' - changed) AS lag
          FROM ours WHERE status = 'live' AND changed > '$start') lags"); $warm MB, and $(private_memory "$worker") MB $seconds s later"
  check_target ours "$(source_digest)"

  # MySQL is one process, so the time of its own housekeeping counts too.
  sleep 30
  if [[ $schema == pg ]]; then
    mapfile -t serving < <(in_source -c "SELECT pid FROM pg_stat_activity WHERE usename = 'reader'")
  else
    serving=("$(<"$sandbox/mysql/mysqld.pid")")
  fi
  ours=$(ticks "$worker") theirs=$(ticks "${serving[@]}")
  sleep 60
  note "$1, continuous and idle" "$(awk -v ours=$(($(ticks "$worker") - ours)) \
    -v theirs=$(($(ticks "${serving[@]}") - theirs)) -v all=$((60 * $(getconf CLK_TCK))) \
    'BEGIN { printf "%.2f%% of a core here, %.2f%% at the source", 100 * ours / all, 100 * theirs / all }')"
}
part_continuous() { with_each_log run_continuously; }
