#!/usr/bin/env bash
# Times `graphfeed train` under Open MPI with 1 rank and with 2, of one thread each, in turn.
set -euo pipefail

usage="usage: speedup.sh GRAPHFEED SOURCE [--set KEY=VALUE]..."
graphfeed=${1:?$usage} source=${2:?$usage}
shift 2
runs=$(mktemp -d)
trap 'rm -r "$runs"' EXIT

# The run's own clock: training, evaluation and saving, without starting MPI or reading the data.
seconds() {
    local ranks=$1 out=$2
    shift 2
    RUST_LOG=warn mpirun -n "$ranks" --bind-to core "$graphfeed" train "$source" --json \
        --set loader.workers=0 --set "train.out=$out" "$@" | sed -E 's/.*"seconds":([0-9.]+).*/\1/'
}

for round in $(seq "${ROUNDS:-3}"); do
    one=$(seconds 1 "$runs/one-$round" "$@")
    two=$(seconds 2 "$runs/two-$round" "$@")
    awk -v one="$one" -v two="$two" \
        'BEGIN { printf "1 rank %.2f s, 2 ranks %.2f s: %.2fx\n", one, two, one / two }'
done
