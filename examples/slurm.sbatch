#!/bin/sh
# usage: sbatch examples/slurm.sbatch PROGRAM [ARGUMENT]...
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --time=10

# mpirun takes the hosts and the rank counts from the allocation.
# Where Slurm has its PMIx plug-in, `srun --mpi=pmix "$@"` does the same.
exec mpirun "$@"
