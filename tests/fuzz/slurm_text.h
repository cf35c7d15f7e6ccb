/* Rows of fuzz_text.c, for what the stand-ins for Slurm read. */
#ifndef ALLOT_TESTS_FUZZ_SLURM_TEXT_H
#define ALLOT_TESTS_FUZZ_SLURM_TEXT_H

#include "base/arena.h"

void check_sbatch(const char *text, struct arena *arena);
void check_srun(const char *text, struct arena *arena);
void check_sacct(const char *text, struct arena *arena);
void check_hostlist(const char *text, struct arena *arena);

#define SBATCH_EXAMPLES                                                                            \
    "#SBATCH -N2-3 -n5 -c2 --gres=gpu:a:2 --mem-per-cpu 1G -t1-2:3 -o'%x %3a%J' -e\\\\%j # why\n"  \
    "#SBATCH -Ab -a[7,1-5:2]%2 --signal=B:USR1@9 -dafterok:1_2:3,singleton --export=ALL,A='b,c'",  \
        "#SBATCH -n9 --gpus-per-task=2 --exclusive --mem=0 -Ca&b=c|d --nice=-3 --open-mode=t\n"    \
        "#SBATCH -bnow+2hours --deadline=2037-01-01T10:00 --time-min=5 -pa,b -mcyclic",            \
        "#SBATCH -G8 --ntasks-per-gpu=2 --cpus-per-gpu=3 --mem-per-gpu=1t -b16:00 -H -O"
#define SRUN_EXAMPLES                                                                              \
    "-lK1 -N2 -n5 -c2 -wn[2-3] -mcyclic --gres=gpu:2 --gpu-bind=map_gpu:1,0",                      \
        "--ntasks-per-node=2 -xn1 -r1 --gpus-per-task=1 --exact",                                  \
        "-G3 --gpu-bind=single:2 -O -n99"
#define SACCT_EXAMPLE                                                                              \
    "JobID|JobName|Account|Comment|Submit|Start|End|Elapsed|State|NodeList|Timelimit|AllocTRES\n"  \
    "1_2|a|b|x||2026-10-25T02:10:00|2026-10-25T02:20:00|2026-10-25T02:20:00|01:00:00|REQUEUED|n["  \
    "1-2]|"                                                                                        \
    "1-00:00:00|gres/gpu:a=3\n1_2|c\nd|x||1792900000|1792900005|1792900009|00:04|FAILED|n1||gres/" \
    "gpu=2\n"

#endif
