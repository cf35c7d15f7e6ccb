#!/bin/bash
#SBATCH --nodes 2
#SBATCH --exclusive
#SBATCH --gres=gpu:4
#SBATCH --mem=0
#SBATCH --time=1-00:00:00
. "$COMMON"
show NTASKS TASKS_PER_NODE CPUS_ON_NODE JOB_CPUS_PER_NODE GPUS_ON_NODE MEM_PER_NODE
step --ntasks-per-node=2
