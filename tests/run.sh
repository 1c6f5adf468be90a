#!/bin/bash
# Installs what the tests need, builds, and runs them.
# Usage: run.sh [unit|cluster|sanitizers|packages|debian13]... [-- PYTEST OPTION...]
# The default is unit and cluster.
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/setup.sh"

parts=()
while [[ $# -gt 0 && $1 != -- ]]; do
  [[ $1 =~ ^(unit|cluster|sanitizers|packages|debian13)$ ]] || { echo "unknown part: $1" >&2 && exit 2; }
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

cluster() {
  install_packages python3-pytest python3-mpi4py binutils bsdutils charliecloud-runtime numactl \
    patchelf strace
  fetch_mpis
  run_pytest cluster
}

# sanitized NAME TEST TARGET FLAGS [CMAKE OPTION...]
sanitized() {
  configure "$build/$1" -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="$4" "${@:5}"
  cmake --build "$build/$1" --parallel "$(nproc)" --target "$3" -- --quiet
  # The sanitizers of these compilers cannot run under the address randomisation of new kernels.
  setarch -R ctest --test-dir "$build/$1" --output-on-failure --no-tests=error -R "$2"
}

sanitizers() {
  install_packages clang libclang-rt-dev
  local checks="-fsanitize=address,undefined -fno-sanitize-recover=all"
  sanitized asan unit unit_tests "$checks -D_GLIBCXX_ASSERTIONS"
  sanitized tsan unit unit_tests -fsanitize=thread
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
    sanitizers) sanitizers ;;
    packages) packages ;;
    debian13) debian13 ;;
  esac
done
