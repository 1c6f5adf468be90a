"""Times mpi-check beside Slurm's own servers and Hydra."""
