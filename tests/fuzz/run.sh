#!/usr/bin/env bash
# run.sh FOLDER SECONDS NAME...   runs each target in FOLDER, and fails at the end if any did
set -uo pipefail

folder=$1 seconds=$2
shift 2
status=0
export OMP_NUM_THREADS=1 UBSAN_OPTIONS=print_stacktrace=1
# Each input is written to a file, which is quicker in memory.
[[ -z ${TMPDIR:-} && -w /dev/shm ]] && export TMPDIR=/dev/shm

for name in "$@"; do
    log=$folder/$name/log
    if "$folder/fuzz_$name" -max_total_time="$seconds" -max_len=4096 -timeout=20 \
        -rss_limit_mb=3000 -artifact_prefix="$folder/$name/" "$folder/$name/corpus" >"$log" 2>&1; then
        echo "$name: ok, $(grep -E '^#[0-9]+.DONE' "$log")"
    else
        tail -n 60 "$log"
        echo "$name: FAILED; see $log"
        status=1
    fi
done
exit "$status"
