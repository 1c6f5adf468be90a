#!/bin/sh
# For SrunProlog= in slurm.conf. It checks the command before any task starts.
# If mpi-check is removed, this script does nothing.
validator="@VALIDATOR@"
[ -x "$validator" ] || exit 0
exec "$validator" prolog "$@"
