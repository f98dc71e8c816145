#!/bin/bash -l
# Several processes across nodes. Load the MPI module that your program was built with.
#SBATCH --job-name=mpi
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=01:00:00
#SBATCH --mem-per-cpu=1G

# Some releases of Slurm do not pass this on to srun.
export SRUN_CPUS_PER_TASK=${SLURM_CPUS_PER_TASK:-1}

# Put your own program in place of hostname.
srun hostname
