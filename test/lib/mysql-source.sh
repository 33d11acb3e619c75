#!/bin/bash
# Starts one of the TAP tests' MySQL servers, unless it has been started. They call it on first use.
set -euo pipefail
# shellcheck source=test/lib/sandbox.sh
source test/lib/sandbox.sh

sandbox=$TABLESYNC_MYSQL_SERVERS
[[ ! -f $sandbox/$1.start ]] || exit 0
case $1 in
  mysql)
    options=(--default-time-zone=+05:30 --ssl-ca="$sandbox/ca.pem" --ssl-cert="$sandbox/server.pem"
      --ssl-key="$sandbox/server.key")
    ;;
  plain-mysql) options=(${TABLESYNC_MYSQLD:+--tls-version=}) ;;
  logged-*)
    options=(--log-bin=binlog --binlog-format=ROW --server-id=1 --sync-binlog=0
      --default-time-zone=+05:30 ${TABLESYNC_MYSQLD:+--gtid-mode=ON --enforce-gtid-consistency=ON})
    ;;
  *) options=() ;;
esac
start_mysql "$1" "$(free_port)" "${options[@]}"
