#!/usr/bin/env bash
# Checks and times the GPU kernels; after the build, within ten minutes. It needs torch and
# torch-geometric, and GRAPHFEED_DATA with `cora-npy` in it.
#
#   run.sh                                   builds with the `vulkan` feature first
#   run.sh PROGRAM BURN_TESTS CLI_TESTS      takes what was built elsewhere, at the same paths
set -uo pipefail
cd "$(dirname "$0")/../.."
export GRAPHFEED_DATA="${GRAPHFEED_DATA:-$PWD/../shared/data}" PYTHONUNBUFFERED=1

if (($# == 0)); then
    built=$(cargo test --no-run --locked --release -p graphfeed -p graphfeed-burn \
        --features graphfeed/vulkan --test burn --test cli --message-format json) || exit
    path_of() { grep -o "\"executable\":\"[^\"]*/$1\"" <<<"$built" | cut -d'"' -f4; }
    set -- "$(path_of graphfeed)" "$(path_of 'burn-[0-9a-f]*')" "$(path_of 'cli-[0-9a-f]*')"
fi
program=${1:?} burn_tests=${2:?} cli_tests=${3:?}

graphs=$(mktemp -d)
trap 'rm -rf "$graphs"' EXIT
failures=0

# Runs a command for at most so many seconds.
step() {
    echo "== [$SECONDS s] ${*:2}"
    timeout "$@" || { echo "== failed: ${*:2}" && ((++failures)); }
}

step 60 "$burn_tests" gpu:: --include-ignored
step 120 "$cli_tests" gpu:: --include-ignored
step 120 python3 benches/gpu/sizes.py "$program"
step 40 python3 benches/peers/make_graph.py products-s "$graphs/products-s"
step 240 python3 benches/gpu/compare.py "$program" "$graphs/products-s"
echo "== [$SECONDS s] $failures steps failed"
exit $((failures > 0))
