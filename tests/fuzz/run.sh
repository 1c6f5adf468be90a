#!/bin/bash
# Runs the fuzzer from a few seeds. Usage: run.sh FUZZER RUNS
set -euo pipefail
corpus=$(mktemp -d)
trap 'rm -rf "$corpus"' EXIT

seed() { cat <(printf '%s' "$1") - >"$(mktemp -p "$corpus")"; }
cc -shared -fPIC -s -Wl,-z,noseparate-code,--hash-style=both -xc - -o "$corpus/library" <<<'
  const char name[] = "4.1.2"; char* getenv(const char*); char* fd(void) { return getenv("PMI_FD"); }'
seed 0 <"$corpus/library"
seed 1 <<<$'cmd=initack pmiid=0\ncmd=init pmi_version=1\ncmd=put key=k value=v\ncmd=get key=k'
seed 1 <<<$'mcmd=spawn\ntotspawns=1\nendcmd\ncmd=lookup_name service=s port=p\ncmd=abort exitcode=1'
seed 1 <<<'23    cmd=fullinit;shim=TRUE;29    cmd=kvs-put;key=k;value=a;;b;21    cmd=ring;ring-left=a;'
printf '\3\1\1\2\0\0\0ab' | seed 2
seed 2 <<<'(vector,(0,2,2),(2,1,1))'
seed 3 <<<$'\tliba.so => /a (0x1)\n\tlibb.so => not found\nERROR: ld.so: object x: ignored'
seed 3 <<<'env -u A B=c default=fix 2(x3),1 0-3'
"$1" -seed=1 -runs="$2" -max_len=8192 -timeout=10 -verbosity=0 -print_final_stats=1 \
  -artifact_prefix="$(dirname "$1")/" "$corpus"
