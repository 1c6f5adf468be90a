#!/bin/bash
# Formatting and static checks of all code, tests too. Any warning fails.
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/setup.sh"
install_build_packages
install_packages clang-format clang-tidy shellcheck flake8 mypy git
# Reading the files of a part together takes a fifth of the time. `lint.sh deep` reads each alone.
# The analyzer looks into included files only under this name (isInCodeFile in AnalysisManager.h).
depth=${1:-shallow}
folder=$build/UnifiedSource-$depth
configure "$folder" -DCMAKE_UNITY_BUILD="$([[ $depth == deep ]] && echo OFF || echo ON)"
cd "$root"
tracked() { git -c safe.directory="$root" ls-files -z "$@"; }

tracked '*.cpp' '*.hpp' '*.c' '*.h' | xargs -0 clang-format --dry-run --Werror
tracked '*.sh' '*.bash' '*.nhc' .ci/run | xargs -0 shellcheck --external-sources
tracked '*.py' | xargs -0 /usr/bin/python3 -m flake8 --max-line-length=110
(cd tests && /usr/bin/python3 -m mypy --strict --cache-dir="$build/mypy" harness benchmark)
# Following calls into other functions more than doubles the time, so only `deep` does that.
analyzer=(-Xclang -analyzer-config -Xclang "mode=$depth")
mapfile -t units < <(find "$folder" -name 'unity_*.cxx')
alone() { comm -23 <(tracked '*.cpp' | tr '\0' '\n' | sort) <(included | sort -u); }
included() { sed -n "s|^#include \"$root/\(.*\)\"|\1|p" /dev/null "${units[@]}"; }
{ printf '%s\n' "${units[@]}" && alone; } | grep . |
  xargs -d'\n' -n1 -P"$(nproc)" clang-tidy --quiet --config-file=.clang-tidy -p "$folder" \
    "${analyzer[@]/#/--extra-arg=}" 2>&1 |
  { grep --line-buffered -v 'warnings\? generated' || true; }
# The tests compile these themselves, against each MPI.
read -ra includes <<<"$(pkg-config --cflags-only-I mpich pmix | sed 's/-I/-isystem/g')"
tracked '*.c' | xargs -0 -I{} clang-tidy --quiet {} -- -Wall -Wextra "${includes[@]}" 2>&1 |
  { grep -v 'warnings\? generated' || true; }
