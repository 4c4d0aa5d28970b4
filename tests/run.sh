#!/usr/bin/env bash
# run.sh BUILD UNIT...   runs the cmocka programs and, beside them, pytest against BUILD/halograph
# The counts of passed and failed tests end the output, and are left in BUILD/test-counts.
set -uo pipefail

build=$1
shift
log=$build/test.log
passed=0 failed=0

set -a
# shellcheck source=tests/sanitizers.env
source tests/sanitizers.env
set +a
export LSAN_OPTIONS="print_suppressions=0:suppressions='$PWD/tests/leaks.supp'"

# tally STATUS PASSED FAILED   counts a runner that failed without naming a test, as by a leak, as one
tally() {
    passed=$((passed + $2))
    failed=$((failed + ($1 != 0 && $3 == 0 ? 1 : $3)))
}

# unit_lines WORD LOG   counts the tests that cmocka started and ended with this word
# Names may hold spaces and repeat, and a failed test is named again in the closing list.
unit_lines() {
    awk -v word="$1" '
        /\[ RUN +\] / { running = 1 }
        running && $0 ~ "\\[ *" word " *\\] " { count++ }
        /\[ *(OK|FAILED|SKIPPED) *\] / { running = 0 }
        END { print count + 0 }' "$2"
}

pytest_count() {
    tail -n 1 "$log" | grep -oE "[0-9]+ ($1)" | awk '{ sum += $1 } END { print sum + 0 }'
}

for unit in "$@"; do
    timeout --foreground 600 "$unit" >"$unit.log" 2>&1
    echo $? >"$unit.status"
done &

# Workers often wait for a launcher or the disk, so three keep two cores busy.
HALOGRAPH=$build/halograph "${PYTHON:-python3}" -m pytest -n 3 -q --color=no tests | tee "$log"
tally "${PIPESTATUS[0]}" "$(pytest_count passed)" "$(pytest_count 'failed|error')"
wait

for unit in "$@"; do
    status=$(<"$unit.status")
    good=$(unit_lines OK "$unit.log")
    bad=$(unit_lines FAILED "$unit.log")
    tally "$status" "$good" "$bad"
    if [[ $status -eq 0 && $bad -eq 0 ]]; then
        echo "$(basename "$unit"): ok ($good)"
    else
        cat "$unit.log"
        echo "$(basename "$unit"): FAILED with status $status"
    fi
done

echo "$passed $failed" >"$build/test-counts"
echo "$passed passed, $failed failed"
[[ $failed -eq 0 ]]
