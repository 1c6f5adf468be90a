#!/bin/bash
# Runs a command as root in a Debian system of its own, from this checkout.
# Usage: in-debian.sh SUITE NAME COMMAND...    The system is kept under NAME in the tests' cache.
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/setup.sh"
system=$cache/systems/$2

if [[ $1 != --inside ]]; then
  install_packages debootstrap
  mkdir -p "$cache/systems" && exec 8>"$system.lock" && flock 8 # One command at a time.
  if [[ ! -e $system/complete ]]; then
    rm -rf "$system"
    mkdir -p "$system"
    debootstrap --variant=minbase "$1" "$system" >/dev/null
    printf '#!/bin/sh\nexit 101\n' >"$system/usr/sbin/policy-rc.d" # Start no daemon.
    chmod +x "$system/usr/sbin/policy-rc.d"
    touch "$system/complete"
  fi
  exec unshare --mount bash "$0" --inside "${@:2}"
fi

# pivot_root rather than chroot, under which the cluster could not make namespaces.
mount --bind "$system" "$system"
cp /etc/hosts /etc/resolv.conf "$system/etc/"
for folder in /proc /sys /dev "$root" "$cache/mpi" "$cache/packages"; do
  mkdir -p "$folder" "$system$folder"
  mount --rbind "$folder" "$system$folder"
done
cd "$system"
pivot_root . mnt
umount --lazy /mnt
cd "$root"
PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin exec "${@:3}"
