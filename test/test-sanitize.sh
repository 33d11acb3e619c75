#!/bin/bash
# Runs all tests with the extension built for AddressSanitizer and UBSan.
set -euo pipefail

export BUILD=build/sanitize
export EXTRA_FLAGS='-fsanitize=address,undefined -fno-sanitize-recover=all -O1'
SANITIZE=yes exec "$(dirname "$0")/test.sh"
