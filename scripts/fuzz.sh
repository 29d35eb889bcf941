#!/bin/sh
# Runs each of libFuzzer's programs in a folder for some seconds. Its corpus, and any input that fails, stay there.
# Usage: fuzz.sh FOLDER SECONDS
set -eu

cd "$1"
status=0
for fuzzer in fuzz_*; do
    mkdir -p "corpus/$fuzzer"
    "./$fuzzer" -max_total_time="$2" -timeout=20 -max_len=2048 -artifact_prefix="failed-$fuzzer-" \
        "corpus/$fuzzer" >"log-$fuzzer" 2>&1 || status=1
    echo "$fuzzer: $(tail -n 1 "log-$fuzzer")"
done
exit "$status"
