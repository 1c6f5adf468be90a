#!/bin/bash
# Runs the fuzzer from a few seeds. Usage: run.sh FUZZER [LIBFUZZER OPTION...]
set -euo pipefail
corpus=$(mktemp -d)
trap 'rm -rf "$corpus"' EXIT

# seed PARSER NAME: the parser's place in parsers.cpp, followed by stdin.
seed() { cat <(printf '%b' "\\x0$1") - >"$corpus/$2"; }
cc -shared -fPIC -s -Wl,-z,noseparate-code,--hash-style=both -xc - -o "$corpus/linked" <<<'
  const char name[] = "4.1.2"; char* getenv(const char*); char* fd(void) { return getenv("PMI_FD"); }'
seed 0 elf <"$corpus/linked"
rm "$corpus/linked"
seed 1 pmi1 <<<$'cmd=initack pmiid=0\ncmd=init pmi_version=1\ncmd=put key=k value=v\ncmd=get key=k'
seed 1 spawn <<<$'mcmd=spawn\ntotspawns=1\nendcmd\ncmd=lookup_name service=s port=p\ncmd=abort exitcode=1'
seed 1 pmi2 <<<'23    cmd=fullinit;shim=TRUE;29    cmd=kvs-put;key=k;value=a;;b;21    cmd=ring;ring-left=a;'
seed 2 store <<<'cmd=kvs-put;key=k;value=a;;b;|cmd=kvs-fence;thrid=1;|cmd=kvs-get;key=k;|cmd=get key=k|'
seed 2 names <<<'cmd=name-publish;name=s;port=p;|cmd=lookup_name service=s|cmd=name-lookup;name=s;|'
seed 2 attributes <<<'cmd=info-putnodeattr;key=k;value=v;|cmd=info-getnodeattr;key=k;|cmd=info-getjobattr;key=k;|'
seed 2 abort <<<'cmd=abort;isworld=FALSE;msg=MPI_Abort(comm, 42);|cmd=finalize;|'
printf '\3\1\1\2\0\0\0ab' | seed 3 chunk
seed 3 mapping <<<'(vector,(0,2,2),(2,1,1))'
seed 4 listing <<<$'\tliba.so => /a (0x1)\n\tlibb.so => not found\nERROR: ld.so: object x: ignored'
seed 4 words <<<'env -u A B=c default=fix --mpi=none 2(x3),1 0-3'
"$1" -max_len=8192 -timeout=10 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
  -artifact_prefix="$(dirname "$1")/" "${@:2}" "$corpus"
