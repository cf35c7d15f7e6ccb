#include "core/decision.h"

#include <stdlib.h>

#include "core/attempt.h"
#include "core/booked_job.h"
#include "core/check.h"
#include "core/contract.h"
#include "core/job.h"
#include "core/ledger.h"
#include "core/limit.h"
#include "core/node.h"
#include "core/occupancy.h"
#include "core/options.h"
#include "core/promise.h"
#include "core/queue.h"
#include "core/rate.h"
#include "core/standing.h"

static struct job *find_launched(struct call *call, int64_t id, int64_t number)
{
    struct job *job = job_table_get(&call->state->jobs, id);
    if (job && job->attempt && job->attempt->number == number && job->attempt->launch_ms &&
        !job->attempt->outcome)
        return job;
    error_set(call->error, ERROR_REFUSED, "attempt %" PRId64 " of job %" PRId64 " is not running",
              number, id);
    return NULL;
}

static bool check_contract(struct call *call, const struct job *job)
{
    if (contract_allows_stop(job, call->state->cluster.now_ms))
        return true;
    return REFUSE(call->error, "job %" PRId64 " is protected until it has run for %s", job->id,
                  show_duration(job->terms.min_runtime_ms).text);
}

static int compare_victims(const void *a, const void *b)
{
    return COMPARE(((const struct victim *)a)->job, ((const struct victim *)b)->job);
}

/* `victims` are sorted by job. */
static bool check_victims(struct call *call, const struct job *job, const struct victim *victims,
                          size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct job *victim = find_launched(call, victims[i].job, victims[i].attempt);
        if (!victim || !check_contract(call, victim) ||
            !check_range("a ground", victims[i].ground, 0, GROUND_GUARANTEE, call->error))
            return false;
        if (i && victims[i].job == victims[i - 1].job)
            return REFUSE(call->error, "job %" PRId64 " is stopped twice", victim->id);
        if (victim->pool != job->pool ||
            (victims[i].ground == GROUND_BOOKING && !job->terms.booking) ||
            (victim->terms.booking && !job->terms.booking && !terms_allocated(&job->terms)) ||
            (terms_allocated(&victim->terms) && !terms_allocated(&job->terms)))
            return REFUSE(call->error, "job %" PRId64 " cannot displace job %" PRId64, job->id,
                          victim->id);
    }
    return true;
}

/* Checks that the member will fit, and raises `room_by_ms` to when. */
static bool check_room(struct call *call, const struct job *job, const struct place *place,
                       size_t rank, int64_t *room_by_ms)
{
    int64_t now_ms = call->state->cluster.now_ms;
    const struct node *node = state_node(call->state, place->nodes[rank]);
    struct resources need = terms_share(&job->terms, node->capacity, (int64_t)rank);
    /* A fraction's victims may be the tenants that it would have joined. */
    if (node_fits_now(node, need) && !(is_fraction(need.milli_gpus) && place->n_victims))
        return true;
    struct vacancy vacancy;
    vacancy_init(&vacancy, &node->sharing, TENURE_LEAVING, node_free_soon(node));
    *room_by_ms = max_i64(*room_by_ms, contract_node_settled_by_ms(node, now_ms));
    for (size_t i = 0; i < node->members.count && place->n_victims; i++) {
        const struct member *member = node->members.items[i];
        if (bsearch(&(struct victim){.job = member->job->id}, place->victims, place->n_victims,
                    sizeof *place->victims, compare_victims)) {
            vacancy_release(&vacancy, member->share, member->shared, 1);
            *room_by_ms = max_i64(*room_by_ms, now_ms + member->job->terms.grace_ms);
        }
    }
    if (!vacancy_fits(&vacancy, need))
        return REFUSE(call->error, "job %" PRId64 " does not fit on the node %s", job->id,
                      node->name);
    return true;
}

static bool check_nodes(struct call *call, const struct job *job, const struct place *place,
                        int64_t *room_by_ms)
{
    struct state *state = call->state;
    if (!nodes_check_for_job(state, job, place->nodes, place->n_nodes, call->error))
        return false;
    *room_by_ms = state->cluster.now_ms;
    for (size_t rank = 0; rank < place->n_nodes; rank++)
        if (!check_room(call, job, place, rank, room_by_ms))
            return false;
    return admission_check(
        state, &(struct admission){job, place->nodes, place->n_nodes, *room_by_ms, false},
        call->error);
}

/* The two sides of a preemption, where their paths part. */
struct sides {
    const char *budget, *for_budget;
    int64_t standing, for_standing; /* The second counts the newcomer's own protection. */
};

static struct sides weigh_sides(const struct state *state, const struct job *victim,
                                const struct job *job)
{
    const struct pool *pool = state_pool(state, job->pool);
    const struct account *loser = victim->account->parent, *winner = job->account->parent;
    int64_t now_ms = state->cluster.now_ms,
            protection = terms_rate(&job->terms) * job->terms.min_runtime_ms;
    accounts_part(&loser, &winner);
    return (struct sides){
        state_budget(state, loser->budget)->path,
        state_budget(state, winner->budget)->path,
        standing_of_load(loser, pool, now_ms, account_load(loser, pool, now_ms)),
        standing_of_load(winner, pool, now_ms, account_load(winner, pool, now_ms) + protection),
    };
}

/* Stops the victim, with the standings from before the newcomer was placed. */
static void preempt(struct state *state, struct job *victim, const struct job *job,
                    enum ground ground, struct sides sides)
{
    static const char *const because[] = {
        [GROUND_UNALLOCATED] = "unallocated work gives way to allocated",
        [GROUND_STANDING] = "that budget is further behind",
        [GROUND_PRIORITY] = "its owner gave that job a higher priority",
        [GROUND_PROMISE] = "that job was promised the node",
        [GROUND_DEBUG] = "that job took the debug lane",
        [GROUND_CONSOLIDATION] = "that job keeps more GPUs busy",
        [GROUND_GUARANTEE] = "that budget is taking up its guarantee",
        [GROUND_LIMIT] = "that job comes first under a limit that both count against",
        [GROUND_BOOKING] = "the node is booked for that job",
    };
    ledger_begin(state, "preemption", NULL);
    ledger_attempt(state, victim);
    ledger_text(state, "ground", ground_labels[ground]);
    ledger_int(state, "for_job", job->id);
    ledger_text(state, "side", sides.budget);
    ledger_decimal(state, "standing", sides.standing, STANDING_ONE);
    ledger_text(state, "for_side", sides.for_budget);
    ledger_decimal(state, "for_standing", sides.for_standing, STANDING_ONE);
    ledger_end(state);

    victim->attempt->for_job = job->id;
    const char *standings =
        sides.budget == sides.for_budget
            ? arena_printf(&state->scratch, "both at standing %s",
                           show_standing(sides.standing).text)
            : arena_printf(&state->scratch, "standings: %s %s, %s %s", sides.for_budget,
                           show_standing(sides.for_standing).text, sides.budget,
                           show_standing(sides.standing).text);
    attempt_stop(state, victim, OUTCOME_PREEMPTED,
                 arena_printf(&state->scratch,
                              "preempted for job %" PRId64 " of %s, because %s (%s)", job->id,
                              state_budget(state, job->budget)->path, because[ground], standings));
}

bool place_apply(struct call *call, const void *body)
{
    struct state *state = call->state;
    struct place place = *(const struct place *)body;
    struct victim *victims =
        arena_copy(&state->scratch, place.victims, place.n_victims * sizeof *victims);
    qsort(victims, place.n_victims, sizeof *victims, compare_victims);
    place.victims = victims;

    struct job *job = job_table_get(&state->jobs, place.job);
    int64_t room_by_ms;
    if (!job || !job->queue)
        return REFUSE(call->error, "job %" PRId64 " is not in the queue", place.job);
    const struct job *view = option_check(call, job, place.option);
    if (!view)
        return false;
    if (terms_allocated(&view->terms) && !view->pledge && !view->terms.booking &&
        !account_has_share(view->account))
        return REFUSE(call->error, "job %" PRId64 " is allocated, and its budget has no share",
                      view->id);
    if (!check_victims(call, view, victims, place.n_victims) ||
        !check_nodes(call, view, &place, &room_by_ms))
        return false;

    option_take(state, job, place.option);
    struct sides *sides = ARENA_NEW(&state->scratch, struct sides, place.n_victims);
    bool debug = false;
    for (size_t i = 0; i < place.n_victims; i++) {
        sides[i] = weigh_sides(state, job_table_get(&state->jobs, victims[i].job), job);
        debug |= victims[i].ground == GROUND_DEBUG;
    }
    for (size_t i = 0; i < place.n_victims; i++)
        preempt(state, job_table_get(&state->jobs, victims[i].job), job,
                (enum ground)victims[i].ground, sides[i]);
    if (job->pledge)
        promise_drop(state, job);
    attempt_pin(state, job, place.nodes, room_by_ms, debug);
    attempts_launch_pinned(state, state_node(state, place.nodes[0]));
    return true;
}

static bool stop_for_promise(struct call *call, struct job *job, int64_t for_job)
{
    for (size_t rank = 0; rank < job->attempt->n_members; rank++) {
        struct job *promised = state_node(call->state, job->attempt->members[rank].node)->promised;
        if (promised && promised->id == for_job) {
            preempt(call->state, job, promised, GROUND_PROMISE,
                    weigh_sides(call->state, job, promised));
            promised->pledge->clearing = true;
            queue_match_proxies(call->state, promised);
            job_touch(call->state, promised);
            return true;
        }
    }
    return REFUSE(call->error, "job %" PRId64 " is on no node promised to job %" PRId64, job->id,
                  for_job);
}

static bool stop_for_limit(struct call *call, struct job *job, int64_t for_job)
{
    struct state *state = call->state;
    const struct job *waiter = for_job ? job_table_get(&state->jobs, for_job) : NULL;
    struct limit limit;
    if (for_job && (!waiter || !waiter->queue || waiter->pool != job->pool ||
                    !terms_allocated(&waiter->terms)))
        return REFUSE(call->error, "job %" PRId64 " is not an allocated job in the queue", for_job);
    if (!limit_to_stop_for(state, job, waiter, &limit))
        return REFUSE(call->error, "no limit calls for job %" PRId64 " to stop", job->id);
    if (waiter) {
        preempt(state, job, waiter, GROUND_LIMIT, weigh_sides(state, job, waiter));
        return true;
    }
    ledger_begin(state, "over_limit", NULL);
    ledger_attempt(state, job);
    ledger_text(state, "limited", limit.budget->path);
    ledger_end(state);
    attempt_stop(state, job, OUTCOME_PREEMPTED,
                 arena_printf(&state->scratch, "preempted because %s, and was over it",
                              limit_describe(state, limit, &state->scratch)));
    return true;
}

/* A job that has a promise has passed its limits already. */
static bool stop_for_job(struct call *call, struct job *job, int64_t for_job)
{
    const struct job *other = job_table_get(&call->state->jobs, for_job);
    bool for_limit = call->state->limited.count && !(other && other->pledge);
    return (for_limit ? stop_for_limit : stop_for_promise)(call, job, for_job);
}

static bool stop_for_drain(struct call *call, struct job *job)
{
    struct state *state = call->state;
    for (size_t rank = 0; rank < job->attempt->n_members; rank++) {
        const struct node *node = state_node(state, job->attempt->members[rank].node);
        if (!node->draining)
            continue;
        ledger_begin(state, "drained", NULL);
        ledger_attempt(state, job);
        ledger_text(state, "node", node->name);
        ledger_end(state);
        attempt_stop(
            state, job, OUTCOME_DRAINED,
            arena_printf(&state->scratch, "drained from %s: %s", node->name, node->reason));
        return true;
    }
    return booked_nodes_clear(state, job) ||
           REFUSE(call->error, "job %" PRId64 " is on no draining node", job->id);
}

static bool stop_unlaunched(struct call *call, struct job *job)
{
    struct state *state = call->state;
    int64_t deadline_ms = state->cluster.settings.launch_deadline_ms;
    if (job->state != JOB_STARTING || state->cluster.now_ms < job->attempt->launch_ms + deadline_ms)
        return REFUSE(call->error, "job %" PRId64 " has started, or still has time to", job->id);
    const struct member *late = job->attempt->members;
    while (late->start_ms)
        late++;
    attempt_stop(state, job, OUTCOME_NOT_LAUNCHED,
                 arena_printf(&state->scratch, "did not start on %s within %s",
                              state_node(state, late->node)->name,
                              show_duration(deadline_ms).text));
    return true;
}

bool stop_apply(struct call *call, const void *body)
{
    const struct stop *stop = body;
    struct job *job = find_launched(call, stop->job, stop->attempt);
    if (!job)
        return false;
    switch (stop->outcome) {
    case OUTCOME_PREEMPTED:
        return check_contract(call, job) && stop_for_job(call, job, stop->for_job);
    case OUTCOME_DRAINED:
        return check_contract(call, job) && stop_for_drain(call, job);
    case OUTCOME_NOT_LAUNCHED:
        return stop_unlaunched(call, job);
    default:
        return REFUSE(call->error, "the leader cannot stop an attempt as \"%s\"",
                      label_of(outcome_labels, stop->outcome));
    }
}
