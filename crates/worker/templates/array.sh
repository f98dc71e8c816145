#!/bin/bash -l
# The same program many times, each with its own number.
#SBATCH --job-name=array
#SBATCH --array=1-10%4
#SBATCH --time=00:30:00
#SBATCH --mem=1G

# Put your own command here. The number can pick an input file.
echo "Task $SLURM_ARRAY_TASK_ID on $(hostname)"
