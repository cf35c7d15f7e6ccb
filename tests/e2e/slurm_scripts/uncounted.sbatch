#!/bin/bash -l
#SBATCH -N2 -G2 --time=0-1
. "$COMMON"
show NTASKS TASKS_PER_NODE GPUS GPUS_PER_NODE GPUS_ON_NODE
step
step -N1 -G1
step --ntasks-per-node=1
