#!/bin/bash
# Runs an aarch64 program under qemu, with TREE as its root. It sees FOLDER at the same path.
# Usage: emulate.sh TREE FOLDER COMMAND...
set -euo pipefail
[[ $1 == --inside ]] || exec unshare --map-root-user --mount "$0" --inside "$@"
tree=$2

# mpi-check runs a program's loader, so the kernel must know the emulator. From Linux 6.7 on, a user
# namespace has a table of its own. Before that, qemu's package has filled in the system's.
if mount -t binfmt_misc none /proc/sys/fs/binfmt_misc 2>/dev/null; then
  cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
fi
for folder in /proc /dev /tmp "$3"; do
  mkdir -p "$tree$folder"
  mount --rbind "$folder" "$tree$folder"
done
exec chroot "$tree" "${@:4}"
