#!/bin/bash
# Installs what the tests need, builds, and runs them.
# Usage: run.sh [unit|cluster|applications|sanitizers|packages|debian13]... [-- PYTEST OPTION...]
# The default is unit and cluster.
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/setup.sh"

parts=()
while [[ $# -gt 0 && $1 != -- ]]; do
  [[ $1 =~ ^(unit|cluster|applications|sanitizers|packages|debian13)$ ]] || { echo "unknown part: $1" >&2 && exit 2; }
  parts+=("$1")
  shift
done
pytest_options=("${@:2}")
[[ ${#parts[@]} -gt 0 ]] || parts=(unit cluster)

run_pytest() {
  /usr/bin/python3 -m pytest -q --prefix="$prefix" "$root/tests/$1" "${pytest_options[@]}"
}

fetch_mpis() {
  PYTHONPATH=$root/tests /usr/bin/python3 -m harness.fetch
}

unit() {
  ctest --test-dir "$build/release" --output-on-failure
}

prepare_cluster() {
  install_packages python3-pytest python3-mpi4py binutils bsdutils charliecloud-runtime gdb nftables \
    numactl patchelf strace
  fetch_mpis
}

cluster() {
  prepare_cluster
  run_pytest cluster
}

applications() {
  prepare_cluster
  install_packages lammps gromacs python3-h5py-mpi linux-perf valgrind
  run_pytest applications
}

# sanitized NAME TEST TARGET FLAGS [CMAKE OPTION...]
sanitized() {
  configure "$build/$1" -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="$4" -DCMAKE_EXE_LINKER_FLAGS= "${@:5}"
  cmake --build "$build/$1" --parallel "$(nproc)" --target "$3" -- --quiet
  # The sanitizers of these compilers cannot run under the address randomisation of new kernels.
  setarch -R ctest --test-dir "$build/$1" --output-on-failure --no-tests=error -R "$2"
}

# sanitized_cluster NAME LINKER_FLAGS
# Takes the agent and the hub from the build NAME. The other parts are static or live in others' processes.
sanitized_cluster() {
  local folder=$build/$1 daemons=(mpi-check-agent mpi-check-hub) daemon report status=0
  rm -rf "$folder/prefix" "$folder/reports"
  mkdir -m 1777 "$folder/reports"
  cc -c -fPIC -DREPORTS="\"$folder/reports\"" -o "$folder/defaults.o" "$root/tests/sanitizer_defaults.c"
  configure "$folder" -DCMAKE_EXE_LINKER_FLAGS="$folder/defaults.o $2"
  find "$folder/stage" -type f -name 'mpi-check-*' -delete # The build does not watch defaults.o.
  cmake --build "$folder" --parallel "$(nproc)" --target "${daemons[@]}" -- --quiet
  cp -a "$prefix" "$folder/prefix"
  for daemon in "${daemons[@]}"; do
    cp "$(find "$folder/stage" -name "$daemon")" "$(find "$folder/prefix" -name "$daemon")"
  done
  # Every process of the cluster inherits the effect of setarch.
  setarch -R /usr/bin/python3 -m pytest -q --prefix="$folder/prefix" -m sanitized "$root/tests/cluster" \
    "${pytest_options[@]}" || status=$?
  for report in "$folder"/reports/*; do
    [[ ! -e $report ]] || { tail -v -n +1 "$report" && status=1; }
  done
  return "$status"
}

sanitizers() {
  install_packages clang libclang-rt-dev
  local checks="-fsanitize=address,undefined -fno-sanitize-recover=all"
  sanitized asan unit unit_tests "$checks -D_GLIBCXX_ASSERTIONS"
  sanitized tsan unit unit_tests -fsanitize=thread
  prepare_cluster
  # As a shared library beside ASan's, UBSan's runtime ignores log_path.
  sanitized_cluster asan "-static-libasan -static-libubsan"
  sanitized_cluster tsan ""
  # Stack depth follows the environment's size, and would steer a seeded run another way.
  sanitized fuzz fuzz fuzzer "-O1 $checks -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth" \
    -DCMAKE_CXX_COMPILER=clang++
}

packages() {
  install_packages python3-pytest debhelper git lintian man-db rpm
  run_pytest packaging
}

debian13() {
  fetch_mpis # That system has neither micromamba nor this one's certificates.
  "$root/tests/in-debian.sh" trixie debian13 tests/run.sh unit cluster -- "${pytest_options[@]}"
}

build_and_install all
for part in "${parts[@]}"; do
  echo "== $part"
  case $part in
    unit) unit ;;
    cluster) cluster ;;
    applications) applications ;;
    sanitizers) sanitizers ;;
    packages) packages ;;
    debian13) debian13 ;;
  esac
done
