#!/bin/bash
#SBATCH --array=7,1-5:4%2
#SBATCH --gpus=1 --time=1 --output=job-%A_%2a.log
. "$COMMON"
show ARRAY_TASK_ID ARRAY_TASK_COUNT ARRAY_TASK_MIN ARRAY_TASK_MAX
