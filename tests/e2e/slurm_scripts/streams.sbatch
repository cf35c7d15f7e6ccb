#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=6 --gres=gpu:1 --time=5
#SBATCH --output=out-%s-%3t-%n-%a-%z-%%
#SBATCH --error=job-%J.err
echo "to the error file" >&2
srun --label sh -c 'printf "one\ntwo, unfinished"' | sort
srun -n1 -N1 -Q -l sh -c 'echo "a task complains" >&2' 2>&1 | grep -v '^srun:'
{
    echo input | srun -n2 cat
    echo input | srun -n2 --input=1 -l cat
    seq 100000 | srun -n2 cksum
    srun -n4 seq 20000 | sort | uniq -c | awk '{ print $1 }' | uniq -c
    srun -n2 -l -o 'job-%J-%t' -e 'node-%n' sh -c 'echo out; echo err >&2'
    srun -n2 -o 'step-%s' echo together
    (cd below && NEW=exported srun -n2 sh -c 'echo "$NEW in $(basename "$(pwd -P)")"')
    srun -n2 --chdir=below sh -c 'basename "$(pwd -P)"'
    NEW=exported srun -n2 --export=OTHER=1 /bin/sh -c 'echo "${NEW-unset} $OTHER"'
} 2>/dev/null
