#!/bin/sh
# For Prolog= in slurm.conf. A fault of the node drains it; nothing in a job can.
# If mpi-check is removed, this script does nothing.
validator="@VALIDATOR@"
[ -x "$validator" ] || exit 0
exec "$validator" prolog
