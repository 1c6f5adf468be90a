# shellcheck shell=bash

_mpi_check() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} choices=
  # Bash makes three words of --mpi=pmi2.
  [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}
  [[ $word == = ]] && word=
  case $COMP_CWORD:${COMP_WORDS[1]}:$before:$word in
    1:*) choices="inspect run node report prolog --help --version" ;;
    *:inspect:--mpi:*) choices="none pmi2 pmix cray_shasta" ;;
    *:run:--mode:*) choices="fix strict warn audit bridge off" ;;
    *:inspect:*:-*) choices="--mpi --tasks-per-node --symbols --json --help" ;;
    *:run:*:-*) choices="--mode --help" ;;
    *:report:*:-* | *:node:*) choices="--json --help" ;;
  esac
  if [[ -n $choices ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
  else
    # What is inspected need not be executable.
    local actions=(-c)
    [[ ${COMP_WORDS[1]} == inspect || ${COMP_WORDS[1]} == report ]] && actions+=(-f)
    mapfile -t COMPREPLY < <(compgen "${actions[@]}" -- "$word")
  fi
}

complete -o default -o filenames -F _mpi_check mpi-check
