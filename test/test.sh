#!/bin/bash
# Runs all tests against throwaway servers, and prints "N passed, N failed" last.
# test/README.md lists the variables that choose tests and servers.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=test/lib/sandbox.sh
source test/lib/sandbox.sh

install_build_packages
install_mariadb
install_packages libgtest-dev libipc-run-perl libnet-ssleay-perl freetds-bin locales
[[ -z ${packaged_major:-} ]] ||
  install_if_available "postgresql-$packaged_major-"{cron,mysql-fdw,ogr-fdw,tds-fdw} gdal-bin

# The server is not built for the sanitizers, so their library must be loaded before it. Leaks are
# left to another test, since the server frees little before it exits.
preload_sanitizers() {
  local server libraries
  server=$(command -v postgres)
  mv "$server" "$server.real"
  g++ -shared -fPIC test/probe/sanitized.cpp -o "$sandbox/sanitized.so"
  libraries="$sandbox/sanitized.so $(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)"
  cat >"$server" <<EOF
#!/bin/bash
LD_PRELOAD="$libraries" exec -a $server $server.real "\$@"
EOF
  chmod 755 "$server"
  export ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0:log_path=$sandbox/finding
  export UBSAN_OPTIONS=log_path=$sandbox/finding
}

open_sandbox
if [[ -n ${OLD_PG_CONFIG:-} ]]; then
  (PG_CONFIG=$OLD_PG_CONFIG MAKE_ARGUMENTS='' INSTALL_IN_PLACE='' install_privately)
  TABLESYNC_OLD_INSTALL=$sandbox/root$(dirname "$("$OLD_PG_CONFIG" --bindir)")
  export TABLESYNC_OLD_INSTALL
fi
install_privately
run_make test-programs
[[ -z ${SANITIZE:-} ]] || preload_sanitizers
build=$(<build/linked-from)
pgxs_tests=$(dirname "$("$PG_CONFIG" --pgxs)")/../test
results=$PWD/build/results
rm -rf "$results"
mkdir -p "$results"

# The unprivileged user may not be able to read the checkout.
cp -r test sql expected docs contrib README.md "$build/tablesync_probe.so" "$sandbox"
if [[ -n ${TABLESYNC_SAMPLE_DATA:-} ]]; then
  cp -rL "$TABLESYNC_SAMPLE_DATA/chinook" "$sandbox"
  export TABLESYNC_CHINOOK=$sandbox/chinook
fi
if [[ $EUID -eq 0 ]]; then chown -hR nobody "$sandbox"; fi
passed=0 failed=0

# Prints a line as each test file ends.
announce() {
  perl -ne 'BEGIN { $| = 1 }
    $file = $1 if m{^\[[\d:]+\] test/tap/(\S+)};
    printf "  %-22s ok, %.0f s\n", $file, $1 / 1000 if /^ok  +(\d+) ms/;
    printf "  %-22s FAILED\n", $file if /^(Dubious|Failed \d+\/\d+ subtests)/ && !$failed{$file}++;
    printf "  %-22s %s\n", $file, $1 if /(?:^|[.] )(skipped: .*)/;
    printf "  %-22s %s\n", $1, $2 if /^test (\S+) +\.\.\. (\w+)/;
    printf "  %-22s %s\n", $2, $1 ? "FAILED" : "ok" if /^(not )?ok \d+ +- (\S+) +\d+ ms$/'
}

# record LOG PASSED FAILED COMMAND...: counts the lines that match. A suite that fails without
# such a line counts as one failure.
record() {
  local log=$results/$1.log pass=$2 fail=$3 status=0 failures
  shift 3
  "$@" 2>&1 | tee "$log" | announce || status=$?
  failures=$(grep -cE "$fail" "$log" || true)
  if ((status != 0 && failures == 0)); then failures=1; fi
  passed=$((passed + $(grep -E "$pass" "$log" | grep -vci '# skip' || true)))
  failed=$((failed + failures))
  grep -i '# skip' "$log" | sed 's/.*# skip/  skipped:/I' | sort -u || true
  if ((failures > 0)); then grep -vE "$pass" "$log" | tail -150; fi
}

run_unit() {
  record unit '^\[ +OK \]' '^\[  FAILED  \].*ms\)' "$build/unit-tests"
}

# run_driver NAME PROGRAM OPTION...: pg_regress and its kin, on a server that does not preload us.
run_driver() {
  local name=$1 program=$2 port
  shift 2
  port=$(free_port)
  start_postgres "$name" "$port" 'fsync = off' "timezone = 'UTC'"
  mkdir -m 777 "$sandbox/$name-out"
  record "$name" '\.\.\. ok|^ok ' '\.\.\. FAILED|^not ok ' \
    unprivileged env -C "$sandbox" TABLESYNC_SANDBOX="$sandbox" "$program" --bindir= \
    --host="$sandbox/$name" --port="$port" --user=postgres --load-extension=pg_tablesync \
    --outputdir="$sandbox/$name-out" "$@"
  cp -r "$sandbox/$name-out" "$results"
  head -200 "$results/$name-out/regression.diffs" 2>/dev/null || true
}

run_regress() {
  local tests=(sql/regress/*.sql)
  tests=("${tests[@]##*/}")
  mkdir "$sandbox/inputs"
  ln -s ../sql/regress "$sandbox/inputs/sql"
  ln -s ../expected "$sandbox/inputs/expected"
  run_driver regress "$pgxs_tests/regress/pg_regress" --inputdir=inputs "${tests[@]%.sql}"
}

run_isolation() {
  local tests=(test/isolation/specs/*.spec)
  tests=("${tests[@]##*/}")
  run_driver isolation "$pgxs_tests/isolation/pg_isolation_regress" --inputdir=test/isolation \
    "${tests[@]%.spec}"
}

# The last release, built from its commit into a PostgreSQL of its own.
install_release() {
  local commit=256c979 tree=build/release
  [[ -z ${INSTALL_IN_PLACE:-} ]] || return 0
  git cat-file -e "$commit^{commit}" 2>/dev/null || return 0
  mkdir -p "$tree"
  git archive "$commit" | tar --extract --directory "$tree"
  (
    cd "$tree" && unset BUILD WERROR
    MAKE_ARGUMENTS="--file=Makefile --file=../../test/lib/release.mk ${MAKE_ARGUMENTS:-}" \
      EXTRA_FLAGS='-O0 -g0' INSTALL_ROOT=$sandbox/release install_privately
  )
  if [[ $EUID -eq 0 ]]; then chown -hR nobody "$sandbox/release"; fi
  TABLESYNC_RELEASE_INSTALL=$sandbox/release$(dirname "$("$PG_CONFIG" --bindir)")
  export TABLESYNC_RELEASE_INSTALL
}

# A locale whose money has no decimals. With LOCPATH, the system's own are found only if listed.
make_yen_locale() {
  mkdir "$sandbox/locales"
  localedef --inputfile ja_JP --charmap UTF-8 "$sandbox/locales/ja_JP.UTF-8" 2>/dev/null || return 0
  export LOCPATH=$sandbox/locales:/usr/lib/locale TABLESYNC_HAS_YEN=yes
}

run_tap() {
  local tests file modules=$pgxs_tests/perl
  # Builds without the TAP modules are driven by the distribution's.
  [[ -d $modules ]] || modules=$(echo /usr/lib/postgresql/*/lib/pgxs/src/test/perl | cut -d' ' -f1)
  # shellcheck disable=SC2035 # no name begins with a dash
  read -ra tests <<<"${TAP_TESTS:-$(cd test/tap && echo *.pl)}"
  unprivileged env -C "$sandbox" test/lib/certificates.sh
  export TABLESYNC_CERTIFICATES=$sandbox
  export TABLESYNC_MYSQL_SERVERS=$sandbox
  if [[ ${tests[*]} == *release* ]]; then install_release; fi
  if [[ ${tests[*]} == *postgres_values* ]]; then make_yen_locale; fi
  export TABLESYNC_UNPACKED=$sandbox/unpacked
  if [[ ${tests[*]} == *monitoring* ]]; then
    unpack_if_available "$TABLESYNC_UNPACKED" prometheus prometheus-sql-exporter
  fi
  if [[ ${tests[*]} == *pgpool* ]]; then
    install_if_available libmemcached11 # which Pgpool-II needs
    unpack_if_available "$TABLESYNC_UNPACKED" pgpool2
  fi
  TABLESYNC_SMALL_DISK=$(mount_small_disk)
  export TABLESYNC_SMALL_DISK
  # One more file than there are cores, since each spends a quarter of its time waiting.
  record tap '^ok [0-9]' '^not ok |^Dubious' \
    unprivileged env -C "$sandbox" PG_REGRESS="$pgxs_tests/regress/pg_regress" TESTDIR="$sandbox" \
    TESTDATADIR="$sandbox/tmp_check" TESTLOGDIR="$sandbox/tmp_check/log" \
    prove --verbose --timer --jobs $(($(nproc) + 1)) -I "$modules" -I test/tap/lib \
    "${tests[@]/#/test/tap/}"
  [[ ! -d $sandbox/tmp_check/log ]] || cp -r "$sandbox/tmp_check/log" "$results/tap-logs"
  # A file that dies says why only in its own log.
  sed -n 's|^test/tap/\(\w*\)\.pl .*(exited.*|\1|p' "$results/tap.log" | while read -r file; do
    tac "$results/tap-logs/regress_log_$file" | sed -n '/ line [0-9]*\.$/,/^\[\|^#/p' | head -12 | tac |
      sed "s/^/  $file FAILED: /"
  done
}

for suite in ${SUITES:-unit regress isolation tap}; do
  echo "Running the $suite tests"
  "run_$suite"
done
for finding in "$sandbox"/finding.*; do
  [[ -f $finding ]] || continue
  head -40 "$finding"
  failed=$((failed + 1))
done
((failed == 0)) || echo "Logs are in $results"
echo "$passed passed, $failed failed"
((failed == 0))
