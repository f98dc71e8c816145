#!/bin/bash -l
# One program on one CPU.
#SBATCH --job-name=serial
#SBATCH --time=01:00:00
#SBATCH --mem=2G

# Put your own command here.
echo "Running on $(hostname)"
