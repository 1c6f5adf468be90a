#!/bin/bash
# Shows MPICH and Open MPI on a throwaway Slurm cluster, without and with --mpi-check.
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/setup.sh"
build_and_install product
cd "$root/tests"
/usr/bin/python3 -m harness.demo "$prefix"
