#!/bin/bash
# Unpacks Debian's arm64 packages, with what they depend on, and leaves this system's apt alone.
# Usage: aarch64-tree.sh FOLDER PACKAGE...
set -euo pipefail
tree=$1
shift
exec 9>"$tree.lock" && flock 9
[[ ! -e $tree/complete || $(<"$tree/complete") != "$*" ]] || exit 0

rm -rf "$tree"
mkdir -p "$tree"/apt/{lists,archives}/partial "$tree"/usr/{bin,lib,sbin}
ln -s usr/{bin,lib,sbin} "$tree"
touch "$tree/apt/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Acquire::Languages=none
  -o "Dir::State::lists=$tree/apt/lists" -o "Dir::State::status=$tree/apt/status" -o "Dir::Cache=$tree/apt")
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --no-install-recommends "$@"
for package in "$tree"/apt/archives/*.deb; do
  case ${package##*/} in
    perl* | libperl* | lib*san[0-9]* | libstdc++-*-dev_*) continue ;; # Large, and unused here.
  esac
  dpkg-deb --fsys-tarfile "$package" | tar -C "$tree" -x --keep-directory-symlink
done
rm -r "$tree/apt"
echo "$*" >"$tree/complete"
