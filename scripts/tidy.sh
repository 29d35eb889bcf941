#!/bin/sh
# Runs clang-tidy on every C file that this architecture builds.
# Usage: tidy.sh PYTHON_WITH_HEADERS FOLDER_OF_ITT_HEADERS STEPS_OF_ANALYSIS_FOR_EACH_FUNCTION
set -eu

headers=$("$1" -c 'import sysconfig; print(sysconfig.get_path("include"))')
nvtx=$("$1" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia/cu13/include
other=aarch64
[ "$(uname -m)" = x86_64 ] || other=x86_64
log=$(mktemp)
trap 'rm -f "$log"' EXIT

clients=none
[ -d "$2" ] || clients='[ij][it]t_client.c'

find src tests tools bench -name '*.c' ! -name "*$other*" ! -name "$clients" -print0 |
    xargs -0 -P "$(nproc)" -I {} clang-tidy --quiet {} -- -std=gnu11 -D_GNU_SOURCE '-DPLAIT_VERSION=""' -Isrc -Itests/unit \
        '-DSAMPLE_OBJECT=""' '-DSAMPLE_RESULT=""' \
        -isystem "$headers" -isystem "$nvtx" -isystem "$2" \
        -Xclang -analyzer-config -Xclang "max-nodes=$3" >"$log" 2>&1 && exit 0
grep -v 'generated\.$' "$log"
exit 1
