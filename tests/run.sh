#!/bin/bash
# Installs what the tests need, builds, and runs them.
# Usage: run.sh [PART]... [-- PYTEST OPTION...]
# The default is unit and cluster. docs/architecture.md describes the other parts.
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/setup.sh"
# shellcheck source=tests/systems/builds.sh
source "$root/tests/systems/builds.sh"

parts=()
while [[ $# -gt 0 && $1 != -- ]]; do
  case $1 in
    sanitizers) parts+=(sanitized-unit sanitized-cluster) ;;
    unit | cluster | applications | sanitized-unit | sanitized-cluster | packages) parts+=("$1") ;;
    debian13 | debian13-unit | rhel8 | aarch64) parts+=("$1") ;;
    *) echo "unknown part: $1" >&2 && exit 2 ;;
  esac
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

build_once() {
  [[ -n ${is_built:-} ]] || build_and_install all
  is_built=yes
}

unit() {
  build_once
  ctest --test-dir "$build/release" --output-on-failure
}

prepare_cluster() {
  build_once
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

checks="-fsanitize=address,undefined -fno-sanitize-recover=all"
daemons=(mpi-check-agent mpi-check-hub)

# build_sanitized NAME TARGET...
build_sanitized() {
  local options
  case $1 in
    asan) options=(-DCMAKE_CXX_FLAGS="$checks -D_GLIBCXX_ASSERTIONS" -DMPI_CHECK_SCHEDULES=2000) ;;
    tsan) options=(-DCMAKE_CXX_FLAGS=-fsanitize=thread) ;;
    # Stack depth follows the environment's size, and would steer a seeded run another way.
    fuzz) options=(-DCMAKE_CXX_COMPILER=clang++
      -DCMAKE_CXX_FLAGS="-O1 $checks -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth") ;;
  esac
  configure "$build/$1" -DCMAKE_BUILD_TYPE=None -DCMAKE_EXE_LINKER_FLAGS="${linker_flags:-}" "${options[@]}"
  cmake --build "$build/$1" --parallel "$(nproc)" --target "${@:2}" -- --quiet
}

# sanitized NAME TEST TARGET...
sanitized() {
  build_sanitized "$1" "${@:3}"
  # The sanitizers of these compilers cannot run under the address randomisation of new kernels.
  setarch -R ctest --test-dir "$build/$1" --output-on-failure --no-tests=error -R "$2"
}

# sanitized_cluster NAME LINKER_FLAGS
# Takes the agent and the hub from the build NAME. The other parts are static or live in others' processes.
sanitized_cluster() {
  local folder=$build/$1 daemon report status=0
  rm -rf "$folder/prefix" "$folder/reports"
  mkdir -p "$folder/stage"
  mkdir -m 1777 "$folder/reports"
  cc -c -fPIC -DREPORTS="\"$folder/reports\"" -o "$folder/defaults.o" "$root/tests/sanitizer_defaults.c"
  find "$folder/stage" -type f -name 'mpi-check-*' -delete # The build does not watch defaults.o.
  linker_flags="$folder/defaults.o $2" build_sanitized "$1" "${daemons[@]}"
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

# Both halves use the same builds, and may be started side by side.
take_sanitized_builds() {
  mkdir -p "$build" && exec 7>"$build/sanitized.lock" && flock 7
}

sanitized_units() (
  take_sanitized_builds
  install_build_packages
  install_packages clang libclang-rt-dev
  sanitized asan unit unit_tests "${daemons[@]}"
  sanitized tsan unit unit_tests "${daemons[@]}"
  sanitized fuzz fuzz fuzzer
)

sanitized_clusters() (
  take_sanitized_builds
  prepare_cluster
  # As a shared library beside ASan's, UBSan's runtime ignores log_path.
  sanitized_cluster asan "-static-libasan -static-libubsan"
  sanitized_cluster tsan ""
)

packages() {
  build_once
  install_packages python3-pytest debhelper git lintian man-db rpm
  run_pytest packaging
}

rhel8() {
  if [[ -z ${CI:-} ]] && ! command -v micromamba >/dev/null; then
    echo "micromamba is not installed, so GCC 8 cannot be fetched; skipped."
    return
  fi
  build_for_rhel8
  ctest --test-dir "$build/rhel8" --output-on-failure --no-tests=error
  prefix=$build/rhel8/prefix run_pytest systems/test_rhel8.py
}

aarch64() {
  build_once
  build_for_aarch64
  MPI_CHECK_FEW_TRIALS=1 ctest --test-dir "$build/aarch64" --output-on-failure --no-tests=error
  run_pytest systems/test_aarch64.py
}

in_debian13() {
  "$root/tests/in-debian.sh" trixie debian13 tests/run.sh "$@" -- "${pytest_options[@]}"
}

for part in "${parts[@]}"; do
  echo "== $part"
  started=$SECONDS
  case $part in
    unit) unit ;;
    cluster) cluster ;;
    applications) applications ;;
    sanitized-unit) sanitized_units ;;
    sanitized-cluster) sanitized_clusters ;;
    packages) packages ;;
    rhel8) rhel8 ;;
    aarch64) aarch64 ;;
    debian13-unit) in_debian13 unit ;;
    # That system has neither micromamba nor this one's certificates.
    debian13)
      fetch_mpis
      in_debian13 unit cluster
      ;;
  esac
  echo "$part took $((SECONDS - started)) s"
done
