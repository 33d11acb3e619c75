# shellcheck shell=bash
# A temporary directory with a private copy of PostgreSQL, our extension, and throwaway servers.
# All of it goes away when the script ends.

# shellcheck source=test/lib/packages.sh
source test/lib/packages.sh

# Servers refuse to run as root.
unprivileged() {
  if [[ $EUID -eq 0 ]]; then
    HOME=$sandbox setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"
  else
    "$@"
  fi
}

close_sandbox() {
  local file
  for file in "$sandbox"/{*,tmp_check/*/pgdata}/postmaster.pid; do
    [[ -f $file ]] && unprivileged pg_ctl stop --silent --mode immediate --pgdata "${file%/*}"
  done
  for file in "$sandbox"/*/mysqld.pid; do
    [[ -f $file ]] && kill -KILL "$(<"$file")"
  done
  wait
  if [[ -d $sandbox/small ]]; then umount --lazy "$sandbox/small"; fi
  rm -rf "$sandbox"
} 2>/dev/null

open_sandbox() {
  sandbox=$(mktemp -d /tmp/pg_tablesync.XXXXXX)
  trap 'set +e; close_sandbox' EXIT
  chmod 755 "$sandbox"
  if [[ $EUID -eq 0 ]]; then chown nobody "$sandbox"; fi
  # Nothing from the caller's environment may point a client at another server.
  unset PGHOST PGHOSTADDR PGPORT PGUSER PGDATABASE PGSERVICE PGOPTIONS PGDATA PGTZ PGDATESTYLE
  export LC_ALL=C.UTF-8 PSQLRC=/dev/null
}

# MAKE_ARGUMENTS is for a pg_config whose compiler settings do not suit this machine.
run_make() {
  local arguments
  read -ra arguments <<<"${MAKE_ARGUMENTS:-}"
  env -u MAKEFLAGS -u MAKELEVEL make --silent --jobs "$(nproc)" PG_CONFIG="$PG_CONFIG" \
    "${arguments[@]}" "$@"
}

# The server finds its libraries and scripts relative to its own program, so a copy of that
# program sees our extension, and the real installation is left as it is. INSTALL_IN_PLACE is for a
# disposable installation that cannot be moved. INSTALL_ROOT is another place for the copy.
install_privately() {
  local root=${INSTALL_ROOT:-$sandbox/root} directory
  echo "Building for $("$PG_CONFIG" --version)"
  run_make all
  if [[ -n ${INSTALL_IN_PLACE:-} ]]; then
    run_make install
    PATH=$("$PG_CONFIG" --bindir):$PATH
    return
  fi
  for directory in "$("$PG_CONFIG" --pkglibdir)" "$("$PG_CONFIG" --sharedir)"; do
    mkdir -p "$root$directory"
    cp --recursive --symbolic-link --no-clobber "$directory/." "$root$directory"
  done
  directory=$("$PG_CONFIG" --bindir)
  mkdir -p "$root$directory"
  cp "$directory"/{postgres,initdb,psql,pg_*} "$root$directory"
  run_make DESTDIR="$root" install
  chmod -R a+rX "$root"
  export PATH=$root$directory:$PATH
}

# A file system that a test can fill. Prints its path, if we may mount one.
mount_small_disk() {
  mkdir "$sandbox/small"
  if mount -t tmpfs -o size=4m,mode=700,uid=nobody tmpfs "$sandbox/small" 2>/dev/null; then
    echo "$sandbox/small"
  fi
}

has_extension() {
  [[ -f $("$PG_CONFIG" --sharedir)/extension/$1.control ]]
}

# Below the ports that the kernel and PostgreSQL's test modules hand out, so that nothing takes it
# while its server restarts.
free_port() {
  perl -MIO::Socket::INET -e '
    1 until $socket = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1:" . (6000 + int rand 4000));
    print $socket->sockport'
}

# start_postgres NAME PORT [SETTING...]: `postgres` logs in through the socket, and other roles
# over TCP with a password.
start_postgres() {
  local data=$sandbox/$1 port=$2
  shift 2
  (cd "$sandbox" && unprivileged initdb --no-sync --username postgres --encoding UTF8 \
    --auth-local trust --auth-host scram-sha-256 --pgdata "$data" >/dev/null)
  printf '%s\n' "port = $port" "listen_addresses = '127.0.0.1'" \
    "unix_socket_directories = '$data'" "$@" >>"$data/postgresql.conf"
  (cd "$sandbox" && unprivileged pg_ctl start --silent --wait --pgdata "$data" --log "$data/log")
}

# start_mysql NAME PORT [OPTION...]: MariaDB, or the MySQL server that TABLESYNC_MYSQLD names.
start_mysql() {
  local data=$sandbox/$1 port=$2 server
  shift 2
  # A server that starts deletes all temporary tables in its directory for them, those of others too.
  unprivileged mkdir -p "$data.tmp"
  if [[ -n ${TABLESYNC_MYSQLD:-} ]]; then
    server=("$TABLESYNC_MYSQLD" --no-defaults --tmpdir="$data.tmp" --mysqlx=OFF --skip-log-bin)
    unprivileged "${server[@]}" --initialize-insecure --datadir="$data" >"$data.log" 2>&1
  else
    server=("$(PATH=$PATH:/usr/sbin command -v mariadbd)" --no-defaults --tmpdir="$data.tmp")
    unprivileged mariadb-install-db --no-defaults --datadir="$data" --skip-test-db \
      --tmpdir="$data.tmp" --auth-root-authentication-method=normal >"$data.log" 2>&1
  fi
  # As a script, with which a test can start it again.
  printf '%q ' exec "${server[@]}" --datadir="$data" --port="$port" --bind-address=127.0.0.1 \
    --socket="$data/socket" --pid-file="$data/mysqld.pid" --max-allowed-packet=256M \
    --innodb-flush-log-at-trx-commit=2 "$@" >"$data.start"
  echo '"$@"' >>"$data.start"
  unprivileged bash "$data.start" >>"$data.log" 2>&1 &
  disown
  for _ in {1..600}; do
    mysql_client "${data##*/}" --execute 'SELECT 1' >/dev/null 2>&1 && return
    sleep 0.1
  done
  cat "$data.log" >&2
  return 1
}

# mysql_client NAME [ARGUMENT...]
mysql_client() {
  local data=$sandbox/$1
  shift
  mariadb --no-defaults --socket="$data/socket" --user=root --default-character-set=utf8mb4 "$@"
}
