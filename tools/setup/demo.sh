#!/usr/bin/env bash
# demo.sh PROGRAM FOLDER   generates a multilabel graph in FOLDER, trains on two ranks, and predicts
set -euo pipefail

set -a
# shellcheck source=tools/setup/mpi.env
source "$(dirname "$0")/mpi.env"
set +a
PATH=$(cd "$(dirname "$1")" && pwd):$PATH
folder=$2
mkdir -p "$folder"
cd "$folder"

step() {
    printf '\n$ %s\n' "$*"
    "$@"
}

step halograph synth --like yelp --scale 0.02 -o graph.h5 --force
step halograph partition graph.h5 --parts 2 -o graph.parts --force
step mpirun -n 2 halograph train graph.parts --layers 2 --hidden 64 --epochs 100 -o run --force
step halograph predict graph.parts --from run -o predictions.csv --force
printf '\nThe graph, the run and the predictions are in %s.\n' "$folder"
