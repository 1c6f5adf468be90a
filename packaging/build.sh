#!/bin/bash
# Builds the packages from the files that git tracks. Usage: build.sh deb|rpm OUTPUT_FOLDER
set -euo pipefail
if [[ $# -ne 2 || ($1 != deb && $1 != rpm) ]]; then
  echo "usage: $0 deb|rpm OUTPUT_FOLDER" >&2
  exit 2
fi
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$2"
output=$(cd "$2" && pwd)
name=mpi-check-$(sed -n 's/^project(mpi-check VERSION \([0-9.]*\).*/\1/p' "$root/CMakeLists.txt")
work=$output/work
rm -rf "$work"
mkdir -p "$work/$name"
trap 'rm -rf "$work"' EXIT
git -C "$root" ls-files -z | tar -C "$root" --null -T - -c | tar -C "$work/$name" -x

if [[ $1 == deb ]]; then
  cp -r "$work/$name/packaging/debian" "$work/$name/"
  # The package must depend on the system's own libstdc++, whichever compiler comes first in PATH.
  (cd "$work/$name" && PATH=/usr/sbin:/usr/bin:/sbin:/bin dpkg-buildpackage --build=binary --no-sign)
  mv "$work"/*.deb "$output"
else
  tar -C "$work" -czf "$work/$name.tar.gz" "$name"
  # Off an RPM system, rpm's database does not know what is installed.
  options=()
  rpm --quiet -q rpm || options=(--nodeps)
  rpmbuild -bb "${options[@]}" --define "_topdir $work" --define "_sourcedir $work" \
    "$root/packaging/rpm/mpi-check.spec"
  mv "$work"/RPMS/*/*.rpm "$output"
fi
