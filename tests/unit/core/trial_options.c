/* Several options in the property test, with a second pool. The lab fails if the core refuses any
 * decision of a round; this checks what each job was given, and that no stop was in vain. */
#include <stdlib.h>

#include "tests/unit/core/trial.h"
#include "tests/unit/unit.h"

/* What a job's room is being cleared for. */
struct clearance {
    int64_t pool, milli_gpus;
};

struct memory {
    VECTOR(struct clearance) clearances; /* By job id - 1. */
    VECTOR(int64_t) stopped;             /* By job id - 1: the last attempt seen to be preempted. */
};

static void set_up(struct trial *trial, void *context)
{
    (void)context;
    lab_do(&trial->lab, LAB_ADMIN, COMMAND_POOL_SET,
           &(struct pool_set){"east", "", .window_ms = DAY_MS});
    for (int64_t i = roll(trial, 1, 3); i > 0; i--)
        lab_add_node(&trial->lab, "east",
                     (struct node_join){8, 64 * THOUSAND, 512 * 1024, .host = ""});
}

static void submit(struct trial *trial, void *context, struct submit *submit)
{
    static const char *const pools[] = {"default,east", "east,default", "east"};
    static const struct job_size sizes[] = {{16000, 0}, {8000, 0}, {4000, 0}, {2000, 0}, {500, 0}};
    (void)context;
    if (chance(trial, 45))
        submit->pool = PICK(trial, pools);
    size_t first = 0;
    while (first < COUNT_OF(sizes) && sizes[first].milli_gpus >= submit->milli_gpus)
        first++;
    submit->other_sizes = sizes + first;
    if (chance(trial, 30))
        submit->n_other_sizes =
            (size_t)min_i64(roll(trial, 1, 2), (int64_t)(COUNT_OF(sizes) - first));
}

/* Many at once, so that both pools bid for them in one round. */
static void move(struct trial *trial, void *context)
{
    (void)context;
    if (trial->is_calm && !chance(trial, 10))
        return;
    for (int64_t i = roll(trial, 2, 4); i > 0; i--) {
        struct submit burst = random_submission(trial);
        struct behaviour behaviour = random_behaviour(trial);
        behaviour.work_ms += MINUTE_MS;
        burst.pool = chance(trial, 50) ? "default,east" : "east,default";
        lab_submit(&trial->lab, PICK(trial, trial->users), &burst, behaviour);
    }
}

/* By the executors' own records, it runs one attempt, in a pool and at a size that it asked for. */
static void check_processes(const struct lab *lab, const struct job *job)
{
    int64_t milli_gpus = 0, members = 0;
    for (size_t i = 0; i < lab->processes.count; i++) {
        const struct process *process = &lab->processes.items[i];
        if (process->member.job != job->id)
            continue;
        const struct pool *pool =
            state_pool(lab->state, state_node(lab->state, process->member.node)->pool);
        assert_int_equal(process->member.attempt, job->attempts);
        assert_true(!*job->choice->pools || strstr(job->choice->pools, pool->name));
        milli_gpus += process->share.milli_gpus;
        members++;
    }
    bool is_asked = members < job->terms.nodes || job->sized_by_memory;
    for (size_t i = 0; i < job->choice->n_sizes; i++)
        is_asked |= job->choice->sizes[i].milli_gpus == milli_gpus;
    assert_true(is_asked);
}

static void note_stop(const struct state *state, struct memory *memory, const struct job *victim)
{
    const struct attempt *attempt = victim->attempt;
    if (!attempt || !attempt->for_job || memory->stopped.items[victim->id - 1] == attempt->number)
        return;
    memory->stopped.items[victim->id - 1] = attempt->number;
    const struct job *job = job_table_get(&state->jobs, attempt->for_job);
    if (job)
        memory->clearances.items[job->id - 1] =
            (struct clearance){victim->pool, job->terms.milli_gpus};
}

static void check(struct trial *trial, void *context)
{
    struct memory *memory = context;
    const struct state *state = trial->lab.state;
    while (memory->stopped.count < (size_t)state->cluster.last_job) {
        VECTOR_PUSH(&memory->stopped, 0);
        VECTOR_PUSH(&memory->clearances, (struct clearance){0});
    }
    for (const struct job *job = job_table_next(&state->jobs, 0); job;
         job = job_table_next(&state->jobs, job->id))
        note_stop(state, memory, job);
    for (const struct job *job = job_table_next(&state->jobs, 0); job;
         job = job_table_next(&state->jobs, job->id)) {
        struct clearance *clearance = &memory->clearances.items[job->id - 1];
        if (job->choice && job->attempt)
            check_processes(&trial->lab, job);
        if (clearance->pool && (job->attempt || job->pledge) &&
            (job->pool != clearance->pool || job->terms.milli_gpus != clearance->milli_gpus))
            fail_msg("a job was stopped for an option that job %" PRId64 " did not take", job->id);
        /* It has started, or has had its room taken back by a drain or the like. */
        if (job->attempt ? job->attempt->launch_ms > 0 : !job->pledge)
            *clearance = (struct clearance){0};
    }
}

static void forget(struct trial *trial, void *context)
{
    (void)trial;
    struct memory *memory = context;
    free(memory->clearances.items);
    free(memory->stopped.items);
}

const struct trial_part trial_options = {sizeof(struct memory), NULL, set_up, submit, move, check,
                                         .close = forget};
