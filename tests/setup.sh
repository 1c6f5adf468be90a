# shellcheck shell=bash
# Sourced by the scripts beside it: becomes root, installs packages, builds and installs mpi-check.

if [[ $EUID -ne 0 ]]; then
  exec sudo --preserve-env=CI,MPI_CHECK_TEST_CACHE,MPI_CHECK_TEST_SLURM env "PATH=$PATH" "$0" "$@"
fi
umask 022
export PATH=$PATH:/usr/sbin:/sbin
export PYTHONDONTWRITEBYTECODE=1
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Outside the checkout, which the cluster's unprivileged user may be unable to read.
cache=${MPI_CHECK_TEST_CACHE:-/var/cache/mpi-check-tests}
slurm=${MPI_CHECK_TEST_SLURM:-} # The prefix of a Slurm to test instead of the system's.
if [[ -n $slurm && ($slurm != /* || ! -x $slurm/sbin/slurmd) ]]; then
  echo "MPI_CHECK_TEST_SLURM must be an absolute path with sbin/slurmd below it: $slurm" >&2 && exit 2
fi
build=$cache/build-$(cksum <<<"$root$slurm" | cut -d' ' -f1)
prefix=$build/prefix
export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$root

# Installs only what is missing, so an existing Slurm is neither upgraded nor restarted.
install_packages() (
  mkdir -p "$cache" && exec 9>"$cache/apt.lock" && flock 9 # The linters install theirs meanwhile.
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  [[ ${#missing[@]} -gt 0 ]] || return 0
  echo "Installing ${missing[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
  # Debian starts the daemons that it installs. The throwaway cluster runs its own.
  for package in munge slurmd slurmctld; do
    if [[ " ${missing[*]} " == *" $package "* && -d /run/systemd/system ]]; then
      systemctl disable --now "$package"
    fi
  done
)

# configure FOLDER [CMAKE OPTION...]
configure() {
  cmake -S "$root" -B "$1" -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
    -DMPI_CHECK_WERROR=ON ${slurm:+"-DSlurm_ROOT=$slurm"} "${@:2}" >/dev/null
}

install_build_packages() {
  install_packages g++ cmake ninja-build ccache pkgconf libcli11-dev libevent-dev libfmt-dev \
    libhwloc-dev libpmix-dev nlohmann-json3-dev libboost-test-dev libslurm-dev libpmi0-dev \
    libpmi2-0-dev munge slurmd slurmctld slurm-client mpich libmpich-dev openmpi-bin \
    libopenmpi-dev iproute2 procps python3
}

# build_and_install TARGET
build_and_install() (
  install_build_packages
  mkdir -p "$build" && exec 6>"$build/release.lock" && flock 6
  echo "Building in $build"
  configure "$build/release" -DCMAKE_INSTALL_PREFIX="$prefix"
  cmake --build "$build/release" --parallel "$(nproc)" --target "$1" -- --quiet
  # Other tests may be using an installation that is up to date.
  [[ ! -d $prefix || -z $(find "$build/release/stage" -type f -newer "$prefix") ]] || rm -r "$prefix"
  cmake --install "$build/release" >/dev/null
)
