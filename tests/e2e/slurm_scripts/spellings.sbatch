#!/bin/bash
#
# A long header, with blank lines and directives that are commented out.

##SBATCH --nodes=9
# SBATCH --nodes=9
#SBATCH -J first
#SBATCH	--job-n 'last one'   # Any beginning of a name will do, and the later line wins.
  #SBATCH --job-name=indented
#SBATCH--gres=gpu#A comment needs no space before it.

#SBATCH -t2 -Dbelow -o"file name.txt"
#SBATCH --export=KEPT,GIVEN=a=b
#SBATCH --mail-user=nobody
echo "$SLURM_JOB_NAME in $(basename "$(pwd -P)") on $SLURM_NNODES node, $SLURM_GPUS_ON_NODE GPU"
echo "${KEPT-unset} ${GIVEN-unset} ${COMMON-unset} $SLURM_EXPORT_ENV"
#SBATCH --nodes=9
