#!/bin/bash
#SBATCH -N2 -n2 --gres=gpu:1 -t5 -e /dev/null
try() {
    "$@"
    echo "status $?"
}
try srun sh -c 'exit $((3 + 4 * SLURM_PROCID))'
try srun sh -c '[ "$SLURM_PROCID" = 0 ] && exit 9; kill -USR2 $$'
try srun no-such-program
try srun -n1 -N1 /dev/null
try srun --kill-on-bad-exit sh -c '[ "$SLURM_PROCID" = 1 ] && exec sleep 300; sleep 1; exit 3'
try srun -K0 sh -c '[ "$SLURM_PROCID" = 0 ] && exit 3; sleep 0.2; echo "the other went on"'

srun bash -c 'trap "echo got USR1; exit 5" USR1; touch ready-$SLURM_PROCID; sleep 300 & wait' &
until [ -e ready-0 ] && [ -e ready-1 ]; do sleep 0.1; done
kill -USR1 $!
try wait $!
exit 42
