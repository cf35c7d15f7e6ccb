#!/bin/bash
#SBATCH --job-name=ddp
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --time=12:00:00
#SBATCH --output=%x-%j.out

# The usual way to start torchrun under Slurm. Submit it from this folder:
#   allot submit --budget speech train_ddp.sbatch -- --out /shared/runs/first
head_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export head_node

# shellcheck disable=SC2016 # Each node fills in its own number.
srun --kill-on-bad-exit bash -c 'exec torchrun \
    --nnodes "$SLURM_NNODES" --nproc-per-node "$SLURM_GPUS_ON_NODE" --node-rank "$SLURM_NODEID" \
    --master-addr "$head_node" --master-port $((10000 + SLURM_JOB_ID % 10000)) \
    "$@"' torchrun "${TRAIN:-train_ddp.py}" "$@"
