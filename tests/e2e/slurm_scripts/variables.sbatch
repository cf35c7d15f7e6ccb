#!/bin/bash
#SBATCH --job-name="two words"
#SBATCH --account=team
#SBATCH --partition=main
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --gpus-per-node=2
#SBATCH --cpus-per-task=3
#SBATCH --mem=1G
#SBATCH --time=15
#SBATCH --output=%x-job-%j.out
#SBATCH --mail-type=END
. "$COMMON"
names=(JOB_NAME JOB_ACCOUNT JOB_PARTITION JOB_NUM_NODES NNODES NTASKS NPROCS NTASKS_PER_NODE
    TASKS_PER_NODE CPUS_PER_TASK CPUS_ON_NODE JOB_CPUS_PER_NODE GPUS GPUS_PER_NODE GPUS_ON_NODE
    MEM_PER_NODE PROCID LOCALID NODEID GTIDS ARRAY_TASK_ID RESTART_COUNT STEP_ID STEP_NUM_NODES
    STEP_NUM_TASKS STEP_TASKS_PER_NODE DISTRIBUTION)
show "${names[@]}"
echo "arguments: $*; ${#hosts[@]} hosts; $ENVIRONMENT"
[ "$SLURM_JOBID $SLURM_NODELIST" = "$SLURM_JOB_ID $SLURM_JOB_NODELIST" ] && echo "old names agree"
[ "$SLURM_SUBMIT_DIR $SLURM_TASK_PID" = "$PWD $$" ] && echo "directory and pid agree"
[ "$(scontrol show hostlist "${hosts[0]},${hosts[1]}")" = "$SLURM_NODELIST" ] && echo "list agrees"
env | grep -E '^(PET_NNODES|NODE_RANK)='
srun bash -c 'show "$@"' - "${names[@]}" | sort
srun -N1 -n1 -c2 bash -c 'show "$@"' - "${names[@]}"
scontrol show hostnames 'a[08-10,3]b[1-2],c'
scontrol show hostlist a1,a2,a4,b,c09,c10
