#!/bin/bash
#SBATCH -N 2 -n 4 -c 2
#SBATCH --gres gpu:2
#SBATCH -t 10:00
. "$COMMON"
step
step -N1
step -n1
step -n3
step -N1 -n1 -w "${hosts[1]}"
step -n1 --nodelist="${hosts[1]}"
step -w "${hosts[1]}"
step -N1 -n2 -x "${hosts[0]}"
step -N1 -n2 -r1
step --ntasks-per-node=1
step -n2 --ntasks-per-node=1
step -m cyclic
step -n2 --gpus-per-task=1
step -N1 -n1 --gres=gpu:1
step -N3
step -n40
step -N1 -n1 --gres=gpu:3
step -N1 -n1 -w elsewhere
srun --ntasks-per-node=1 bash -c 'show NTASKS_PER_NODE' 2>/dev/null | sort
srun --ntasks-per-node=2 bash -c 'show NTASKS_PER_NODE' | sort
scontrol show hostlistsorted b10,b9,a,b11
