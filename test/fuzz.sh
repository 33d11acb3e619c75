#!/bin/bash
# Fuzzes each of our parsers for FUZZ_SECONDS (30). A failing input is saved in build/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=test/lib/packages.sh
source test/lib/packages.sh

install_packages clang libclang-rt-dev
mkdir -p build/fuzz
clang++ -std=c++20 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -Isrc \
  src/core/*.cpp test/fuzz/parsers.cpp -o build/fuzz/parsers

for target in schedules lists placeholders mysql-values decimals binlog pgoutput gtid-sets mysql-statements; do
  case $target in
    binlog | pgoutput | mysql-statements) length=160 ;;
    *) length=64 ;;
  esac
  FUZZ_TARGET=$target build/fuzz/parsers -seed=1 -max_len=$length -dict=test/fuzz/words.dict \
    -max_total_time="${FUZZ_SECONDS:-30}" -artifact_prefix=build/fuzz/ 2>build/fuzz/log ||
    { tail -30 build/fuzz/log && exit 1; }
  echo "$target: $(tail -1 build/fuzz/log)"
done
