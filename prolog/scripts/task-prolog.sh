#!/bin/sh
# For TaskProlog= in slurm.conf. It reports on the step's program and never fails a task.
# If mpi-check is removed, this script does nothing.
validator="@VALIDATOR@"
[ -x "$validator" ] || exit 0
exec "$validator" prolog
