# shellcheck shell=bash disable=SC2154 # the variables are bench.sh's
# Runs contestants in alternating rounds, checks each result, and prints the medians.

in_warehouse() {
  PGOPTIONS='-c client_min_messages=error' psql -Atq -v ON_ERROR_STOP=1 \
    "host=$sandbox/warehouse port=$warehouse_port user=postgres" "$@"
}

in_source() {
  psql -Atq -v ON_ERROR_STOP=1 "host=$sandbox/source port=$source_port user=postgres" "$@"
}

median() {
  tr ' ' '\n' <<<"$1" | sort -n | awk 'NF { v[++n] = $1 } END { print v[int((n + 1) / 2)] }'
}

# Prints the command's wall time in microseconds.
timed() {
  local start=${EPOCHREALTIME/./}
  "$@" >/dev/null
  echo $((${EPOCHREALTIME/./} - start))
}

digest_sql() {
  echo "SELECT count(*), sum(hashtext(whole::text)) FROM $1 whole"
}

# What the target must hold. MySQL's rows come through its own client, and not by our reader.
source_digest() {
  if [[ $schema == pg ]]; then
    in_source -c "$(digest_sql "$table")"
  else
    mysql_client mysql shop --quick --batch --skip-column-names --execute "SELECT * FROM $table" |
      in_warehouse -c "CREATE TEMP TABLE copied (LIKE $schema.$table)" -c 'COPY copied FROM STDIN' \
        -c "$(digest_sql copied)"
  fi
}

# check_target RELATION DIGEST
check_target() {
  local found
  found=$(in_warehouse -c "$(digest_sql "$1")")
  [[ $found != "$2" ]] || return 0
  echo "$1 has the count and digest $found, and the source $schema.$table has $2" >&2
  return 1
}

report() {
  printf '%s\t%s\t%s\t%s\n' "$1" "$2" "$3" "$4" >>"$results"
  awk -v work="$1" -v ours="$2" -v rival="$3" -v theirs="$4" -v also="${5:-}" 'BEGIN {
    printf "| %s | %.3g s | %s | %.3g s | %.2f | %s |\n",
      work, ours / 1e6, rival, theirs / 1e6, theirs / ours, also }'
}

# race WORK CHANGE CONTESTANT...: each round calls CHANGE, then lets every contestant bring the
# table of its name up to date with $schema.$table. The first contestant is ours.
race() {
  local work=$1 change=$2 round contestant expected also
  local -A times
  shift 2
  for ((round = 1; round <= rounds; round++)); do
    "$change" "$round"
    expected=$(source_digest)
    for contestant in "$@"; do
      if [[ $change == start_empty ]]; then empty_target "$contestant"; fi
      in_warehouse -c CHECKPOINT
      times[$contestant]+=" $(timed "run_$contestant")"
      check_target "$contestant" "$expected"
      in_warehouse -c "VACUUM ANALYZE $contestant"
    done
  done
  our_time=$(median "${times[$1]}")
  also=$(in_warehouse -c "SELECT 'read ' || pg_size_pretty(bytes_read) FROM sync_runs
    WHERE job = 'ours' ORDER BY run_id DESC LIMIT 1")
  for contestant in "${@:2}"; do
    report "$work" "$our_time" "${labels[$contestant]}" "$(median "${times[$contestant]}")" "$also"
    also=
  done
}

# Runs SQL, and prints the most private memory that its backend had, in MB.
peak_memory() {
  local pid peak=0 name size
  in_warehouse -c 'SELECT pg_backend_pid()' -c '\o /dev/null' -c "$1" >"$sandbox/pid" &
  until [[ -s $sandbox/pid ]]; do sleep 0.01; done
  pid=$(<"$sandbox/pid")
  while [[ -e /proc/$pid ]]; do
    while read -r name size _; do
      if [[ $name == RssAnon: ]] && ((size > peak)); then peak=$size; fi
    done <"/proc/$pid/status" || true
    sleep 0.02
  done 2>/dev/null
  wait "$!"
  rm "$sandbox/pid"
  echo $((peak / 1024))
}
