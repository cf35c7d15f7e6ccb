#!/bin/bash
#SBATCH --ntasks=8 --gpus-per-task=1 --cpus-per-task=1 --mem-per-cpu=100 --time=5
. "$COMMON"
show JOB_NUM_NODES TASKS_PER_NODE GPUS_PER_TASK MEM_PER_CPU
srun sh -c 'echo "$SLURM_PROCID has GPU $CUDA_VISIBLE_DEVICES"' | sort
# Steps that run at once get different nodes and GPUs. Each waits until all have started.
for _ in 1 2 3 4; do
    srun -N1 -n2 --exact bash -c 'touch "seen-$(node)-$CUDA_VISIBLE_DEVICES"
        until [ "$(ls seen-* | wc -l)" = 8 ]; do sleep 0.1; done' &
done
wait
