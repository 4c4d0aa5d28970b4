#!/bin/sh
# Every stage runs, whatever became of the ones before: time on a GPU is scarce.
set -u

usage() {
    echo "usage: check-and-bench [--device cuda|cpu] [-o DIR] [--only check|bench] [-- OPTION...]

Runs 'halograph check' on one rank and on two, and then times the benchmark's workloads in each
precision, beside PyG where python3 has it. HALOGRAPH_PYTHON names another Python.

  --device NAME   default: cuda
  -o DIR          takes host.txt, check-1.txt, check-2.txt, bench.txt, results.md, results.json and
                  speedup.svg, in place of earlier ones; default: results
  --only STAGE    leaves out the other one
  -- OPTION...    for bench/bench.py, such as --workloads arxiv-gcn, --scale 0.1 or --rounds 3"
}

refuse() {
    echo "check-and-bench: error: $1; see --help" >&2
    exit 2
}

device=cuda output=results only=''
while [ $# -gt 0 ]; do
    case $1 in
    -h | --help) usage && exit 0 ;;
    --) shift && break ;;
    --device=* | --only=* | --output=*)
        option=$1
        shift
        set -- "${option%%=*}" "${option#*=}" "$@"
        continue
        ;;
    --device) device=${2:-} ;;
    --only) only=${2:-} ;;
    -o | --output) output=${2:-} ;;
    *) refuse "there is no option '$1'" ;;
    esac
    [ -n "${2:-}" ] || refuse "$1 needs a value"
    shift 2
done
case $device in cuda | cpu) ;; *) refuse "--device is cuda or cpu, not '$device'" ;; esac
case $only in '' | check | bench) ;; *) refuse "--only is check or bench, not '$only'" ;; esac
[ "$only" != check ] || [ $# -eq 0 ] || refuse "'$1' has no effect with --only check"

bundle=$(dirname -- "$(readlink -f -- "$0")")
python=${HALOGRAPH_PYTHON:-python3}
verdicts='' result=0
mkdir -p -- "$output" || exit 2

note() {
    verdicts="$verdicts
$1"
}

# stage NAME COMMAND...   shows the command's output, and keeps it in NAME.txt
stage() {
    name=$1
    shift
    echo "=== $name"
    status=$({ { "$@" 2>&1 3>&- 4>&-; echo $? >&3; } | tee -- "$output/$name.txt" >&4; } 3>&1)
    if [ "$status" = 0 ]; then
        note "$name: ok"
    else
        note "$name: FAILED with status $status; see $output/$name.txt"
        result=1
    fi
}

python_finds() {
    "$python" -c "import importlib.util, sys
sys.exit(sys.version_info < (3, 10) or not importlib.util.find_spec('$1'))" 2>/dev/null
}

exec 4>&1
{
    "$bundle/halograph" --version
    uname -srm
    getconf GNU_LIBC_VERSION
    if command -v nvidia-smi >/dev/null; then nvidia-smi; else echo "no nvidia-smi"; fi
} >"$output/host.txt" 2>&1

if [ "$only" != bench ]; then
    stage check-1 "$bundle/halograph" check --device "$device"
    stage check-2 "$bundle/mpirun" -n 2 "$bundle/halograph" check --device "$device"
    for spmm in csr coo csr-fast coo-fast; do
        [ "$device" != cuda ] ||
            stage "check-$spmm" "$bundle/halograph" check --device cuda --spmm "$spmm" --only spmm
    done
fi
if [ "$only" != check ] && python_finds json; then
    if python_finds torch_geometric; then
        set -- --peers pyg --pyg-python "$(command -v "$python")" "$@"
    else
        note "PyG: not timed, since $python lacks it"
        set -- --peers none "$@"
    fi
    stage bench "$python" -B -u "$bundle/bench/bench.py" --build "$bundle" --device "$device" \
        --suite precision --rounds 1 --epochs 20 -o "$output" "$@"
elif [ "$only" != check ]; then
    note "bench: not run, since $python is no Python 3.10 or later; set HALOGRAPH_PYTHON"
    [ "$only" != bench ] || result=1
fi
echo "===$verdicts"
exit "$result"
