#include "slurm/stand_ins.h"

#include <stdio.h>
#include <string.h>

/* On a node that still has Slurm, the real one would take this job's id for one of Slurm's. */
static bool scancel_main(struct words words, int *status, struct arena *arena, struct error *error)
{
    (void)words, (void)arena;
    *status = 1;
    return REFUSE(error, "this job is Allot's: use `allot cancel`, or `kill` to signal an srun");
}

static const struct {
    const char *name;
    bool (*run)(struct words words, int *status, struct arena *arena, struct error *error);
} stand_ins[] = {
    {ALIAS_SCRIPT, script_main}, {ALIAS_TASKS, tasks_main}, {"srun", srun_main},
    {"scontrol", scontrol_main}, {"scancel", scancel_main},
};

const char **slurm_aliases(size_t *count, struct arena *arena)
{
    struct words names = {0};
    for (size_t i = 0; i < COUNT_OF(stand_ins); i++)
        words_add(&names, stand_ins[i].name, arena);
    *count = names.count;
    return names.items;
}

bool slurm_stand_in(int argc, char **argv, int *status)
{
    for (size_t i = 0; argc > 0 && i < COUNT_OF(stand_ins); i++) {
        if (strcmp(basename(argv[0]), stand_ins[i].name) != 0)
            continue;
        struct arena arena = {0};
        struct error error;
        struct words words = {(const char **)argv + 1, (size_t)argc - 1};
        *status = 0;
        if (!stand_ins[i].run(words, status, &arena, &error)) {
            fprintf(stderr, "%s: error: %s\n", stand_ins[i].name, error.message);
            *status = 1;
        }
        arena_close(&arena);
        return true;
    }
    return false;
}
