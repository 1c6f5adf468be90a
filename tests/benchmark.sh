#!/bin/bash
# Times mpi-check beside Slurm's pmi2 and pmix and Hydra. See --help and docs/performance.md.
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/setup.sh"
build_and_install all
PYTHONPATH=$root/tests /usr/bin/python3 -m benchmark --prefix "$prefix" \
  --programs "$build/release/tests" "$@"
