#!/bin/bash
# Runs the fuzzer from a few seeds. Usage: run.sh FUZZER [LIBFUZZER OPTION...]
set -euo pipefail
corpus=$(mktemp -d)
trap 'rm -rf "$corpus"' EXIT

# seed PARSER NAME: the parser's place in parsers.cpp as a hexadecimal digit, followed by stdin.
seed() { cat <(printf '%b' "\\x0$1") - >"$corpus/$2"; }
cc -shared -fPIC -s -Wl,-z,noseparate-code,--hash-style=both -xc - -o "$corpus/linked" <<<'
  const char name[] = "4.1.2"; char* getenv(const char*); char* fd(void) { return getenv("PMI_FD"); }'
seed 0 elf <"$corpus/linked"
rm "$corpus/linked"
seed 1 pmi1 <<<$'cmd=initack pmiid=0\ncmd=init pmi_version=1\ncmd=put key=k value=v\ncmd=get key=k'
seed 1 spawn <<<$'cmd=lookup_name service=s port=p\ncmd=abort exitcode=1\nmcmd=spawn\narg1=a\ninfo_key_0=k\ninfo_val_0=v\nendcmd'
seed 1 pmi2 <<<'23    cmd=fullinit;shim=TRUE;29    cmd=kvs-put;key=k;value=a;;b;21    cmd=ring;ring-left=a;'
seed 2 store <<<'cmd=kvs-put;key=k;value=a;;b;|cmd=kvs-fence;thrid=1;|cmd=kvs-get;key=k;|cmd=get key=k|'
seed 2 names <<<'cmd=name-publish;name=s;port=p;|cmd=lookup_name service=s|cmd=name-lookup;name=s;|'
seed 2 attributes <<<'cmd=info-putnodeattr;key=k;value=v;|cmd=info-getnodeattr;key=k;|cmd=info-getjobattr;key=k;|'
seed 2 abort <<<'cmd=abort;isworld=FALSE;msg=MPI_Abort(comm, 42);|cmd=finalize;|'
seed 3 mapping <<<'(vector,(0,2,2),(2,1,1))'
seed 4 listing <<<$'\tliba.so => /a (0x1)\n\tlibb.so => not found\nERROR: ld.so: object x: ignored'
seed 4 words <<<'env -u A B=c default=fix --mpi=none 2(x3),1 0-3'
seed 5 hosts <<<'head,r[1-2]n[08-10,15]'

# Records, as base/record.hpp encodes them.
number() { printf '\\x%02x\\x00\\x00\\x00' "$1"; }
text() { printf '%s%s' "$(number ${#1})" "$1"; }
record() { printf '%b' "${@:3}" | seed "$1" "$2"; }
zero=$(number 0) one=$(number 1)
seats=$one$(text n)$one$zero$(number 3)$one$zero$(text host)$one'\x00'
message='\x01\x01'$(text sentence)$one$(text evidence)$(text remedy)'\x00'$zero
record 6 seats "$seats"
record 7 vote '\x02\x06\x00\x01' "$one" "$message" "$one"
record 7 contribution '\x07\x01' "$one" "$one" "$(text data)"
record 7 status '\x09\x01\x02\x00' "$zero$one$zero$one$one$one$one" "$one$zero" "$one"
record 7 request '\x0e' "$one$zero" '\x00\x02' "$(text name)" "$(text port)"
record 8 seating '\x02' "$seats"
record 8 release '\x05\x00' "$zero" "$one" "$(text data)"
record 9 hello "$(text proof)" "$zero$one$one" "$(text n)" "$zero$zero" '\x00' "$zero"
ticket='\x03\x01\x00\x00\x00\x00\x01\x00\x01\x00\x00'$zero$one$one$(text /usr)$zero$(text 0a)$(text 0b)
record a ask "$ticket" "$one$(text app)" "$one$(text A=b)" "$(text /)"
"$1" -max_len=8192 -timeout=10 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
  -artifact_prefix="$(dirname "$1")/" "${@:2}" "$corpus"
