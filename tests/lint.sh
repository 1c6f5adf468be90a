#!/bin/bash
# Formatting and static checks of all code, tests too. Any warning fails.
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/setup.sh"
install_build_packages
install_packages clang-format clang-tidy shellcheck flake8 mypy git
configure "$build/lint" -DCMAKE_UNITY_BUILD=OFF # Each file must also compile alone.
cd "$root"
tracked() { git -c safe.directory="$root" ls-files -z "$@"; }

tracked '*.cpp' '*.hpp' '*.c' '*.h' | xargs -0 clang-format --dry-run --Werror
tracked '*.sh' '*.bash' '*.nhc' .ci/run | xargs -0 shellcheck --external-sources
tracked '*.py' | xargs -0 /usr/bin/python3 -m flake8 --max-line-length=110
(cd tests && /usr/bin/python3 -m mypy --strict --cache-dir="$build/mypy" harness benchmark)
# Following calls into other functions more than doubles the time. `lint.sh deep` does that.
depth=(-Xclang -analyzer-config -Xclang "mode=${1:-shallow}")
tracked '*.cpp' |
  xargs -0 -n1 -P"$(nproc)" clang-tidy --quiet -p "$build/lint" "${depth[@]/#/--extra-arg=}" 2>&1 |
  { grep --line-buffered -v 'warnings\? generated' || true; }
# The tests compile these themselves, against each MPI.
read -ra includes <<<"$(pkg-config --cflags-only-I mpich pmix | sed 's/-I/-isystem/g')"
tracked '*.c' | xargs -0 -I{} clang-tidy --quiet {} -- -Wall -Wextra "${includes[@]}" 2>&1 |
  { grep -v 'warnings\? generated' || true; }
