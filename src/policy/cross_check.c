#include "policy/cross_check.h"

#include <string.h>

static bool are_same_nodes(const int64_t *a, size_t n_a, const int64_t *b, size_t n_b)
{
    return n_a == n_b && memcmp(a, b, n_a * sizeof *a) == 0;
}

static bool are_same_places(const struct place *a, const struct place *b)
{
    return a->job == b->job && a->option == b->option &&
           are_same_nodes(a->nodes, a->n_nodes, b->nodes, b->n_nodes) &&
           a->n_victims == b->n_victims &&
           (!a->n_victims ||
            memcmp(a->victims, b->victims, a->n_victims * sizeof *a->victims) == 0);
}

static bool are_same_promises(const struct promise *a, const struct promise *b)
{
    return a->job == b->job && a->option == b->option && a->due_ms == b->due_ms &&
           are_same_nodes(a->nodes, a->n_nodes, b->nodes, b->n_nodes);
}

/* No shortcut bears on the other kinds. */
static bool are_same(const struct decision *a, const struct decision *b)
{
    return a->type == b->type &&
           (a->type != COMMAND_PLACE || are_same_places(&a->body.place, &b->body.place)) &&
           (a->type != COMMAND_PROMISE || are_same_promises(&a->body.promise, &b->body.promise)) &&
           (a->type != COMMAND_STOP ||
            memcmp(&a->body.stop, &b->body.stop, sizeof a->body.stop) == 0);
}

/* A shortcut need not wake for the end of a protection that no waiting job has grounds against. */
static bool ends_a_protection(const struct state *state, int64_t at_ms)
{
    for (size_t i = 0; i < state->accounts.count; i++)
        for (const struct job *job = state->accounts.items[i]->stoppable[true]; job;
             job = job->next)
            if (job->attempt->protected_until_ms == at_ms)
                return true;
    return false;
}

static bool compare(const struct state *state, const struct plan *quick, const struct plan *slow,
                    struct error *error)
{
    size_t same = 0, count = quick->decisions.count;
    while (same < count && same < slow->decisions.count &&
           are_same(&quick->decisions.items[same], &slow->decisions.items[same]))
        same++;
    if (same < count || (same < slow->decisions.count && !quick->is_cut_short))
        return FAIL(error, ERROR_SYSTEM,
                    "the policy makes %zu decisions, and %zu without its shortcuts; the first %zu "
                    "are the same",
                    count, slow->decisions.count, same);
    if (!count && quick->wake_ms != slow->wake_ms && !ends_a_protection(state, slow->wake_ms))
        return FAIL(error, ERROR_SYSTEM,
                    "the policy wakes at %" PRId64 ", and at %" PRId64 " without its shortcuts",
                    quick->wake_ms, slow->wake_ms);
    return true;
}

bool policy_cross_check(const struct plan *plan, const struct state *state, const struct pool *pool,
                        const struct outlook *outlook, struct error *error)
{
    struct plan slow = {.is_exhaustive = true};
    for (size_t i = 0; i < plan->ceded.count; i++)
        VECTOR_PUSH(&slow.ceded, plan->ceded.items[i]);
    policy_plan(&slow, state, pool, outlook);
    bool ok = compare(state, plan, &slow, error);
    plan_close(&slow);
    return ok;
}
