#!/bin/bash
# Runs the linters on the source and the tests.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=test/lib/sandbox.sh
source test/lib/sandbox.sh

install_build_packages
install_packages clang-format clang-tidy shellcheck libperl-critic-perl libgtest-dev

# Includes point down this list only, and only pg/ names the server's headers.
check_layers() {
  local layers=(api wrapper worker define run read target job catalog source pg core) above=none layer status=0
  for layer in "${layers[@]}"; do
    if grep -rnE --exclude=server.h "#include \"($above)/" "src/$layer"; then status=1; fi
    above+="|$layer"
  done
  if grep -rn '#include "' src --exclude=server.h | grep -vE "\"($above)/"; then status=1; fi
  return "$status"
}

# refuse RULE PATTERN GREP_ARGUMENT...
refuse() {
  local rule=$1 pattern=$2
  shift 2
  if ! grep -rnP "$pattern" "$@"; then return 0; fi
  echo "$rule" >&2
  return 1
}

check_roles() {
  refuse 'Reading never writes.' 'target/(writer|statements|bulk_loader|schema|reinsertion)' src/read
  refuse 'Writing never reads a source.' '#include "source/(?!shape)' src/target src/job
  refuse 'Only run/ and define/ save anything.' 'catalog::(Save|Delete|StartOver|Forget|Log|Take)' \
    src/read src/target src/job
  refuse 'Ask the WritePolicy, not the mode.' '\bMode::k' src --exclude-dir=core
}

mapfile -t programs < <(find src test -name '*.cpp')
mapfile -t headers < <(find src test -name '*.h')
read -ra flags <<<"$(run_make print-flags)"

check_layers
check_roles
clang-format --dry-run --Werror "${programs[@]}" "${headers[@]}"
find packaging test -name '*.sh' -exec shellcheck --external-sources .ci/run .ci/installs {} +
perlcritic --quiet --profile test/perlcriticrc test/tap test/bench
{ run_make print-units && find test -name '*.cpp'; } |
  xargs --max-procs "$(nproc)" -I {} clang-tidy --quiet {} -- "${flags[@]}" 2>&1 |
  sed '/warnings\? generated\.$/d'
echo 'The linters found nothing.'
