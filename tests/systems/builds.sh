# shellcheck shell=bash disable=SC2154 # root, cache and build come from setup.sh.
# Builds for systems other than this one. They are unoptimised, which halves their time.

# The releases in RHEL 8 and EPEL 8, or conda-forge's nearest: EPEL has CLI11 1.8, and RHEL hwloc 2.2.
rhel8_packages=(gxx_linux-64=8.5.0 sysroot_linux-64=2.28 fmt=6.2.1 nlohmann_json=3.6.1 cli11=2.3.1
  libevent=2.1.8 libhwloc=2.0.3 boost-cpp=1.72.0)

aarch64_packages=(bash coreutils dash libboost-test-dev libcli11-dev libevent-dev libfmt-dev
  libhwloc-dev libmpich12 libopenmpi3 libpmix-dev nlohmann-json3-dev)

fetch_rhel8_tools() (
  mkdir -p "$cache/systems" && exec 8>"$1.lock" && flock 8
  [[ ! -e $1/complete || $(<"$1/complete") != "${rhel8_packages[*]}" ]] || return 0
  rm -rf "$1"
  micromamba create --quiet --yes --override-channels --channel=conda-forge --prefix="$1" \
    "${rhel8_packages[@]}" >/dev/null
  ln -s /usr/include/slurm "$1/include/slurm" # Without the rest of this system's headers.
  echo "${rhel8_packages[*]}" >"$1/complete"
)

# RHEL 8's PMIx is too old.
build_for_rhel8() {
  local tools=$cache/systems/rhel8 folder=$build/rhel8
  install_build_packages
  install_packages python3-pytest binutils
  fetch_rhel8_tools "$tools"
  local -x PATH=/usr/bin:$PATH # Debian's CMake is of RHEL's age.
  local -x PKG_CONFIG_LIBDIR=$tools/lib/pkgconfig
  local -x CC=$tools/bin/x86_64-conda-linux-gnu-gcc CXX=$tools/bin/x86_64-conda-linux-gnu-g++
  configure "$folder" -DCMAKE_BUILD_TYPE=None -DCMAKE_PREFIX_PATH="$tools" -DSlurm_ROOT="$tools" \
    -DCMAKE_INSTALL_PREFIX="$folder/prefix" -DMPI_CHECK_PMIX=OFF -DMPI_CHECK_SCHEDULES=100
  cmake --build "$folder" --parallel "$(nproc)" --target product unit_tests -- --quiet
  rm -rf "$folder/prefix"
  cmake --install "$folder" >/dev/null
}

build_for_aarch64() {
  local tree=$cache/systems/aarch64 folder=$build/aarch64
  install_build_packages
  install_packages python3-pytest g++-aarch64-linux-gnu qemu-user-static
  mkdir -p "$cache/systems"
  "$root/tests/systems/aarch64-tree.sh" "$tree" "${aarch64_packages[@]}"
  local -x PKG_CONFIG_LIBDIR=$tree/usr/lib/aarch64-linux-gnu/pkgconfig PKG_CONFIG_SYSROOT_DIR=$tree
  local -x CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++
  configure "$folder" -DCMAKE_BUILD_TYPE=None -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_SYSROOT="$tree" -DCMAKE_FIND_ROOT_PATH_MODE_{PACKAGE,LIBRARY}=ONLY \
    -DCMAKE_CROSSCOMPILING_EMULATOR="$root/tests/systems/emulate.sh;$tree;$folder" -DMPI_CHECK_SCHEDULES=10
  cmake --build "$folder" --parallel "$(nproc)" --target mpi-check unit_tests -- --quiet
}
