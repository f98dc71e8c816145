#!/bin/bash -l
# One program with several threads, on one node.
#SBATCH --job-name=openmp
#SBATCH --cpus-per-task=4
#SBATCH --time=01:00:00
#SBATCH --mem=4G

export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}

# Put your own command here.
echo "Running $OMP_NUM_THREADS threads on $(hostname)"
