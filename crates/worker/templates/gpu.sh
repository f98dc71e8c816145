#!/bin/bash -l
# One program with a GPU. Add a CUDA module if it needs one.
#SBATCH --job-name=gpu
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=4
#SBATCH --time=01:00:00
#SBATCH --mem=16G

# Put your own command here.
echo "Running on $(hostname) with GPU $CUDA_VISIBLE_DEVICES"
