/* Shared GPUs, GPU memory, placement and a CPU pool in the property test. The lab itself checks
 * that no GPU or node is overfilled; this checks what each job was given, and what it counts for.
 */
#include "tests/unit/core/trial.h"
#include "tests/unit/unit.h"

struct memory {
    int64_t gpu_memory_mib[LAB_NODES_MAX + 1]; /* By node id. */
    int64_t nodes;
    int fractions; /* Per cent of the jobs. */
    bool has_cpu_pool;
};

static void join(struct trial *trial, void *context, struct node_join *join)
{
    struct memory *memory = context;
    join->gpu_memory_mib = memory->gpu_memory_mib[++memory->nodes] =
        (chance(trial, 20) ? 40 : 80) * 1024;
}

static void set_up(struct trial *trial, void *context)
{
    struct memory *memory = context;
    memory->fractions = (int)roll(trial, 10, 85);
    memory->has_cpu_pool = chance(trial, 50);
    if (!memory->has_cpu_pool)
        return;
    lab_do(&trial->lab, LAB_ADMIN, COMMAND_POOL_SET,
           &(struct pool_set){"cpu", "", .has_unit = true, .unit = UNIT_CORES,
                              .shell_runtime_ms = 2 * DAY_MS});
    for (int64_t i = roll(trial, 1, 3); i > 0; i--)
        lab_add_node(
            &trial->lab, "cpu",
            (struct node_join){0, (chance(trial, 70) ? 16 : 8) * THOUSAND, 512 * 1024, .host = ""});
}

static void draw(struct trial *trial, struct memory *memory, struct submit *submit, bool is_small)
{
    static const int64_t parts[] = {100, 250, 250, 300, 500, 500, 600, 750, 900};
    static const int64_t cpus[] = {0, 500, 2000, 3500, 8000, 16000, 16000};
    submit->placement = chance(trial, 20) ? roll(trial, PLACEMENT_PACK, PLACEMENT_SPREAD) : 0;
    if (memory->has_cpu_pool && chance(trial, 25)) {
        submit->milli_gpus = 0;
        submit->milli_cpus = PICK(trial, cpus);
        submit->launch.terminal = chance(trial, 10);
        if (submit->launch.terminal && submit->min_runtime_ms)
            submit->min_runtime_ms = 30 * HOUR_MS;
    } else if (is_small) {
        bool by_memory = chance(trial, 25);
        submit->nodes = 0;
        submit->milli_gpus = by_memory ? 0 : PICK(trial, parts);
        submit->gpu_memory_mib = by_memory ? roll(trial, 1, 70) * 1024 : 0;
    } else if (chance(trial, 10)) {
        submit->gpu_memory_mib = 60 * 1024;
    }
}

static void submit(struct trial *trial, void *context, struct submit *submit)
{
    struct memory *memory = context;
    draw(trial, memory, submit, chance(trial, memory->fractions));
}

/* It takes many fractions to crowd a node. */
static void move(struct trial *trial, void *context)
{
    if (chance(trial, 15))
        lab_do(&trial->lab, LAB_ADMIN, COMMAND_POOL_SET,
               &(struct pool_set){"default", "",
                                  .placement = roll(trial, PLACEMENT_PACK, PLACEMENT_SPREAD)});
    if (trial->is_calm && !chance(trial, 15))
        return;
    struct submit burst =
        lab_submission(PICK(trial, trial_leaves), 1, chance(trial, 50) ? 0 : 15 * MINUTE_MS);
    draw(trial, context, &burst, true);
    for (int64_t i = roll(trial, 1, 8); i > 0; i--)
        lab_submit(&trial->lab, PICK(trial, trial->users), &burst, random_behaviour(trial));
}

static void check(struct trial *trial, void *context)
{
    const struct memory *memory = context;
    const struct state *state = trial->lab.state;
    int64_t held[POOLS_MAX + 1] = {0};
    for (size_t i = 0; i < trial->lab.processes.count; i++) {
        const struct process *process = &trial->lab.processes.items[i];
        const struct job *job = job_table_get(&state->jobs, process->member.job);
        int64_t part = min_i64(process->share.milli_gpus, WHOLE_GPU), node = process->member.node;
        bool is_cpu_pool = strcmp(state_pool(state, job->pool)->name, "cpu") == 0;
        assert_true(is_cpu_pool == !part);
        if (node <= memory->nodes)
            assert_true(part * memory->gpu_memory_mib[node] >=
                        job->terms.gpu_memory_mib * WHOLE_GPU);
        held[job->pool] += is_cpu_pool ? process->share.milli_cpus : process->share.milli_gpus;
    }
    /* The accounts also count members that are pinned, or have ended before their gang. */
    for (const struct job *job = job_table_next(&state->jobs, 0); job;
         job = job_table_next(&state->jobs, job->id))
        if (job->attempt && (!job->attempt->launch_ms || job->terms.nodes > 1))
            held[job->pool] = INT64_MIN;
    for (size_t i = 0; i < state->pools.count; i++) {
        const struct holdings *holdings = &state->pools.items[i]->root->holdings;
        if (held[i + 1] >= 0)
            assert_int_equal(held[i + 1], holdings->allocated + holdings->unallocated);
    }
}

const struct trial_part trial_sharing = {sizeof(struct memory), join, set_up, submit, move,
                                         .check = check};
