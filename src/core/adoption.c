#include "core/adoption.h"

#include <stdlib.h>

#include "core/attempt.h"
#include "core/budget.h"
#include "core/budget_set.h"
#include "core/identity.h"
#include "core/job.h"
#include "core/occupancy.h"
#include "core/options.h"
#include "core/recipe.h"
#include "core/recovery.h"

/* For jobs whose own budget or user the backup lacks. */
#define SALVAGE_BUDGET "salvaged"
enum { FIRST_ADMINISTRATOR = 1 };

static struct resources share_of(const struct claim *claim)
{
    return (struct resources){claim->milli_gpus, claim->milli_cpus, claim->memory_mib};
}

static bool has_ended(const struct reconcile *claimed)
{
    for (size_t i = 0; i < claimed->n_claims; i++)
        if (!claimed->claims[i].report.ending)
            return false;
    return true;
}

static bool is_well_formed(const struct claim *claim, size_t rank, size_t nodes)
{
    bool is_whole = claim->milli_gpus % WHOLE_GPU == 0;
    return (size_t)claim->rank == rank && (size_t)claim->nodes == nodes &&
           share_rate(share_of(claim)) && (claim->report.started || claim->report.ending) &&
           (is_whole || (nodes == 1 && claim->milli_gpus < WHOLE_GPU)) &&
           (int64_t)claim->n_devices == divide_up(claim->milli_gpus, WHOLE_GPU);
}

static const struct shared_gpu *gpu_shared_with(const struct node *node, const struct claim *claim)
{
    for (size_t i = 0; is_fraction(claim->milli_gpus) && i < node->sharing.count; i++) {
        const struct shared_gpu *gpu = &node->sharing.gpus[i];
        if (shared_gpu_is_launched(gpu) && gpu->device == claim->devices[0])
            return gpu;
    }
    return NULL;
}

static bool fits(const struct node *node, const struct claim *claim)
{
    for (size_t i = 0; i < claim->n_devices; i++) {
        int64_t device = claim->devices[i];
        if (device < (i ? claim->devices[i - 1] + 1 : 0) ||
            device >= node->capacity.milli_gpus / WHOLE_GPU ||
            node->device_use[device] + min_i64(claim->milli_gpus, WHOLE_GPU) > WHOLE_GPU)
            return false;
    }
    struct resources room = node_free_now(node);
    const struct shared_gpu *gpu = gpu_shared_with(node, claim);
    if (gpu)
        room.milli_gpus = node_has_pinned(node) ? shared_gpu_gap(gpu, TENURES) : WHOLE_GPU;
    return resources_fit(share_of(claim), room) && !node->promised;
}

const char *adoption_obstacle(const struct state *state, const struct reconcile *claimed,
                              struct arena *arena)
{
    bool *taken = ARENA_NEW(arena, bool, claimed->n_claims > 1 ? state->nodes.count + 1 : 0);
    bool is_over = has_ended(claimed);
    for (size_t rank = 0; rank < claimed->n_claims; rank++) {
        const struct claim *claim = &claimed->claims[rank];
        if (!claim->node)
            return "it ran on a node that the backup does not know";
        const struct node *node = state_node(state, claim->node);
        if (!is_well_formed(claim, rank, claimed->n_claims) || !node->joined || node->lost ||
            node->pool != state_node(state, claimed->claims[0].node)->pool ||
            !claim->milli_gpus != (state_pool(state, node->pool)->unit == UNIT_CORES) ||
            (!claim->milli_gpus && claim->milli_cpus != claimed->claims[0].milli_cpus) ||
            (claimed->n_claims > 1 && taken[node->id]))
            return "not all of its nodes could account for it";
        if (claimed->n_claims > 1)
            taken[node->id] = true;
        if (is_over ? node_has_pinned(node) : !fits(node, claim))
            return "another job has its room";
    }
    return NULL;
}

static void take_terms(const struct state *state, struct job *job, const struct reconcile *claimed)
{
    const struct claim *first = claimed->claims;
    job->pool = state_node(state, first->node)->pool;
    job->terms.nodes = first->nodes;
    job->terms.min_runtime_ms = first->min_runtime_ms;
    job->terms.grace_ms = first->grace_ms;
    job->time_limit_ms = first->time_limit_ms;
    job->terms.milli_gpus = 0;
    for (size_t rank = 0; rank < claimed->n_claims; rank++)
        job->terms.milli_gpus += claimed->claims[rank].milli_gpus;
    if (terms_count_cores(&job->terms))
        job->terms.milli_cpus = first->milli_cpus;
}

static int64_t launched_ms(const struct state *state, const struct reconcile *claimed)
{
    int64_t age_ms = 0;
    for (size_t rank = 0; rank < claimed->n_claims; rank++)
        age_ms = max_i64(age_ms, claimed->claims[rank].report.age_ms);
    return max_i64(state->cluster.now_ms - age_ms, max_i64(state->cluster.founded_ms, 1));
}

static const struct budget *find_leaf(const struct state *state, const char *path)
{
    struct error error;
    const struct budget *budget = budget_lookup(state, path, &error);
    return budget && !budget->children ? budget : NULL;
}

static const struct budget *salvage_budget(struct state *state)
{
    struct receipt receipt = {0};
    struct error error;
    struct call call = {.state = state,
                        .actor = state_identity(state, FIRST_ADMINISTRATOR),
                        .receipt = &receipt,
                        .error = &error};
    struct budget_weight row = {.budget = SALVAGE_BUDGET};
    if (!budget_lookup(state, SALVAGE_BUDGET, &error))
        budget_set_apply(&call, &(struct budget_set){.budgets = &row, .n_budgets = 1, .pool = ""});
    return find_leaf(state, SALVAGE_BUDGET);
}

struct job *adoption_salvage(struct state *state, const struct reconcile *claimed)
{
    const struct claim *first = claimed->claims;
    const struct identity *user = identity_find(state, IDENTITY_USER, first->user);
    const struct budget *budget = find_leaf(state, first->budget);
    if (!budget)
        budget = salvage_budget(state);
    if (!budget)
        return NULL;
    struct job record = {
        .id = claimed->job,
        .name = (char *)first->name,
        .budget = budget->id,
        .user = user ? user->id : FIRST_ADMINISTRATOR,
        .no_resume = true,
        .salvaged = true,
        .runs_once = first->runs_once,
        .version = 1,
        .submit_ms = launched_ms(state, claimed),
        .exit_code = -1,
    };
    take_terms(state, &record, claimed);
    recipe_store(state, &record, &(struct submit){0}, 1);
    return job_insert(state, &record);
}

/* It ran, so whatever it waited for came about, and any update to its terms was made. */
static void make_ready(struct state *state, struct job *job, const struct reconcile *claimed)
{
    job_dequeue(state, job);
    job_count(state, job, -1);
    take_terms(state, job, claimed);
    options_adopt(job);
    job->held = job->throttled = false;
    job->n_after = 0;
    job_count(state, job, 1);
    job_enqueue(state, job);
}

void adoption_launch(struct state *state, struct job *job, const struct reconcile *claimed)
{
    int64_t *nodes = ARENA_NEW(&state->scratch, int64_t, claimed->n_claims);
    for (size_t rank = 0; rank < claimed->n_claims; rank++)
        nodes[rank] = claimed->claims[rank].node;
    make_ready(state, job, claimed);
    attempt_pin(state, job, nodes, state->cluster.now_ms, false);

    struct attempt *attempt = job->attempt;
    occupancy_remove(state, job);
    attempt->number = claimed->attempt;
    attempt->launch_ms = max_i64(launched_ms(state, claimed), job->submit_ms);
    /* One that is over takes no GPUs, which another may have by now. */
    bool is_over = has_ended(claimed);
    for (size_t rank = 0; rank < claimed->n_claims; rank++) {
        const struct claim *claim = &claimed->claims[rank];
        struct member *member = &attempt->members[rank];
        const struct node *node = state_node(state, member->node);
        const struct shared_gpu *gpu = is_over ? NULL : gpu_shared_with(node, claim);
        member->share = share_of(claim);
        if (member->shared)
            member->shared = gpu ? gpu->id : sharing_next_id(&node->sharing);
        member->n_devices = is_over ? 0 : claim->n_devices;
        if (!is_over)
            member->devices = must_copy(claim->devices, claim->n_devices * sizeof *claim->devices);
    }
    occupancy_add(state, job);
    job_count_attempt(job, attempt->number);
    job_move(state, job, JOB_STARTING);
}
