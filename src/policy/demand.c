#include "policy/demand.h"

#include <string.h>

#include "core/constraint.h"
#include "core/job.h"
#include "core/node.h"
#include "core/options.h"
#include "core/rate.h"
#include "core/rental.h"
#include "core/standing.h"
#include "policy/filters.h"
#include "policy/gates.h"
#include "policy/order.h"

/* These bound a pass. What lies beyond is reached as the jobs before it start. */
enum { JOBS_MAX = 4096, COMPARISONS_MAX = 200000 };

/* Room that waiting jobs could count on. */
struct bin {
    const struct room *room;
    const struct node *coming; /* If it has been ordered. */
    struct resources free;
    bool is_new, is_claimed;
    struct bin *next;
};

struct served {
    int64_t job;
    UT_hash_handle hh;
};

struct survey {
    struct demand demand;
    struct node node; /* As the next will be. */
    struct room room;
    struct bin *whole, **whole_end; /* Empty nodes, then those on their way, then new ones. */
    struct bin *gaps;      /* Beside other jobs. The pass has tried these for single nodes. */
    struct served *served; /* Jobs that have their room. */
    const struct job *asked;
    bool has_answer;
    int64_t jobs, comparisons;
    /* Of the other pools, by id - 1: their nodes, and the rate of the jobs left to them. */
    struct headcount *counts[POOLS_MAX];
    int64_t asked_of[POOLS_MAX];
};

bool room_is_spare(const struct pass *pass, const struct room *room)
{
    bool has_newcomer =
        pass->pool->scaling.allocated_only ? room->newly_allocated : room->newcomers_ms != 0;
    return node_takes_work(room->node) && !has_newcomer && rental_is_idle(pass->pool, room->node);
}

static struct bin *add_whole(struct survey *survey, struct bin bin)
{
    struct bin *added = arena_copy(survey->demand.pass->arena, &bin, sizeof bin);
    added->free = bin.room->node->capacity;
    *survey->whole_end = added;
    survey->whole_end = &added->next;
    return added;
}

static void gather_bins(struct survey *survey)
{
    struct pass *pass = survey->demand.pass;
    const struct room *end = pass->rooms.all + pass->rooms.count;
    survey->whole_end = &survey->whole;
    for (const struct room *room = pass->rooms.all; room < end; room++) {
        if (room_is_spare(pass, room)) {
            add_whole(survey, (struct bin){.room = room});
        } else if (room->open && resources_rate(room->soon, pass->pool->unit) > 0) {
            struct bin gap = {room, .free = room->soon, .next = survey->gaps};
            survey->gaps = arena_copy(pass->arena, &gap, sizeof gap);
        }
    }
    for (const struct room *room = pass->rooms.all; room < end; room++)
        if (room->node->rental.stage == RENTAL_COMING && room->node->rental.due_ms > pass->now_ms) {
            add_whole(survey, (struct bin){&survey->room, .coming = room->node});
            survey->demand.unclaimed_coming++;
        }
}

/* What is left of a GPU beside some fractions is too small for one more. */
static struct resources need_in(const struct job *job, const struct room *room, int64_t rank)
{
    struct resources need = terms_share(&job->terms, room->node->capacity, rank);
    if (is_fraction(need.milli_gpus))
        need.milli_gpus = WHOLE_GPU / (WHOLE_GPU / need.milli_gpus);
    return need;
}

/* A node that has yet to join is promised and booked to nobody, so it needs no filter. */
static bool suits(const struct survey *survey, const struct job *job, const struct room *room,
                  struct resources free)
{
    const struct pass *pass = survey->demand.pass;
    const char *within = job_within(job);
    return resources_fit(need_in(job, room, 0), free) &&
           (room == &survey->room || room_allows(&pass->rooms, room, job, pass->now_ms)) &&
           (!within || strcmp(node_label_value(room->node, within),
                              node_label_value(&survey->node, within)) == 0);
}

/* Adds bins to the `found` that are chosen, and drops the full ones that it passes. */
static int64_t choose_bins(struct survey *survey, struct bin **list, const struct job *job,
                           struct bin **chosen, int64_t found)
{
    int64_t unit = survey->demand.pass->pool->unit;
    for (struct bin *bin; (bin = *list) && found < job->terms.nodes; survey->comparisons++) {
        if (bin->next && resources_rate(bin->free, unit) <= 0) {
            *list = bin->next;
            continue;
        }
        if (suits(survey, job, bin->room, bin->free))
            chosen[found++] = bin;
        list = &bin->next;
    }
    return found;
}

/* After a refusal the provider gets one order at a time, each smaller than the last that failed. */
static int64_t largest_order(const struct demand *demand, bool is_batch)
{
    const struct supply *supply = &demand->pass->pool->supply;
    if (!supply_is_backing_off(supply, demand->pass->now_ms))
        return is_batch ? DEMAND_BATCH_MAX : GANG_NODES_MAX;
    if (demand->count.coming || demand->n_gangs || (!is_batch && demand->batch))
        return 0;
    return is_batch ? min_i64(supply->refused_nodes / 2, DEMAND_BATCH_MAX)
                    : supply->refused_nodes - 1;
}

void demand_add_nodes(struct demand *demand, int64_t nodes)
{
    nodes = min_i64(nodes, min_i64(demand->headroom, largest_order(demand, true) - demand->batch));
    demand->batch += max_i64(nodes, 0);
    demand->headroom -= max_i64(nodes, 0);
}

static enum relief order_nodes(struct demand *demand, const struct job *job, int64_t nodes)
{
    bool is_batch = job->terms.nodes == 1,
         backs_off = supply_is_backing_off(&demand->pass->pool->supply, demand->pass->now_ms);
    if (backs_off && nodes + (is_batch ? demand->batch : 0) > largest_order(demand, is_batch))
        return RELIEF_BACKOFF;
    if (nodes > demand->headroom)
        return RELIEF_FULL;
    /* The pass that follows this one's orders makes the rest. */
    demand->is_cut_short |=
        is_batch ? demand->batch == DEMAND_BATCH_MAX : demand->n_gangs == DEMAND_ORDERS_MAX;
    if (demand->is_cut_short)
        return RELIEF_NONE;
    if (is_batch)
        demand->batch++;
    else
        demand->gangs[demand->n_gangs++] = nodes;
    demand->headroom -= nodes;
    return RELIEF_COMING;
}

static void claim(struct demand *demand, struct bin *bin, const struct job *job, int64_t rank)
{
    bin->free = resources_minus(bin->free, need_in(job, bin->room, rank));
    if (bin->coming)
        demand->unclaimed_coming -= !bin->is_claimed;
    else if (!bin->is_new)
        demand->claimed[bin->room->node->index] = true;
    bin->is_claimed = true;
}

static bool could_use_new_nodes(struct survey *survey, const struct job *job)
{
    struct pass *pass = survey->demand.pass;
    return account_has_share(job->account) &&
           (!job->pledge || job->pledge->due_ms > pass->now_ms + pass->pool->supply.took_ms) &&
           scaling_node_suits(&survey->node, &job->terms, job_constraint(job)) &&
           !gate_against(pass, job);
}

/* Finds the job its room, and says how in `result`. */
static bool serve(struct survey *survey, const struct job *job, struct demand *result)
{
    struct demand *demand = &survey->demand;
    struct pass *pass = demand->pass;
    if (!could_use_new_nodes(survey, job))
        return false;
    if (!rental_counts_job(pass->pool, job)) {
        result->relief = RELIEF_UNPAID;
        return false;
    }
    struct bin **chosen = ARENA_NEW(pass->arena, struct bin *, job->terms.nodes);
    int64_t found = job->terms.nodes > 1 ? choose_bins(survey, &survey->gaps, job, chosen, 0) : 0;
    found = choose_bins(survey, &survey->whole, job, chosen, found);
    result->lacking = job->terms.nodes - found;
    if (result->lacking &&
        (result->relief = order_nodes(demand, job, result->lacking)) != RELIEF_COMING)
        return false;
    for (int64_t rank = 0; rank < job->terms.nodes; rank++) {
        struct bin *bin = rank < found
                              ? chosen[rank]
                              : add_whole(survey, (struct bin){&survey->room, .is_new = true});
        claim(demand, bin, job, rank);
        if (!bin->coming && !bin->is_new)
            continue;
        result->relief = RELIEF_COMING;
        result->awaited++;
        result->ordered_ms =
            max_i64(result->ordered_ms, bin->coming ? bin->coming->rental.since_ms : pass->now_ms);
    }
    pass_count(pass, job, false);
    return true;
}

static void note_served(struct survey *survey, int64_t job)
{
    struct served *served = ARENA_NEW(survey->demand.pass->arena, struct served, 1);
    served->job = job;
    HASH_ADD(hh, survey->served, job, sizeof job, served);
}

static bool is_in(struct served *set, int64_t job)
{
    struct served *found;
    HASH_FIND(hh, set, &job, sizeof job, found);
    return found;
}

/* Whether that pool is getting nodes for the option, or would. */
static bool is_seen_to(struct survey *survey, const struct job *option)
{
    const struct pass *pass = survey->demand.pass;
    const struct pool *pool = state_pool(pass->state, option->pool);
    struct headcount **count = &survey->counts[pool->id - 1];
    struct node next;
    if (!pool_scales(pool) || supply_is_backing_off(&pool->supply, pass->now_ms) ||
        !rental_counts_job(pool, option) || !option->account || !account_has_share(option->account))
        return false;
    if (!*count) {
        *count = ARENA_NEW(pass->arena, struct headcount, 1);
        **count = scaling_headcount(pool);
    }
    scaling_imagine_node(pool, &next);
    if (!scaling_node_suits(&next, &option->terms, job_constraint(option)))
        return false;
    int64_t *asked = &survey->asked_of[pool->id - 1],
            more = (pool->scaling.max_nodes - (*count)->all + (*count)->coming) *
                   resources_rate(next.capacity, pool->unit);
    if (*asked + terms_rate(&option->terms) > more)
        return false;
    *asked += terms_rate(&option->terms);
    return true;
}

/* Only one pool grows for a job: the first of its options that can. */
static bool serve_options(struct survey *survey, const struct job *job, struct demand *result)
{
    struct pass *pass = survey->demand.pass;
    job = job_principal(job);
    for (size_t i = 0; i < job->choice->n_options; i++) {
        const struct job *option = option_view(pass->state, job, (int64_t)i, pass->arena);
        if (option->pool == pass->pool->id ? serve(survey, option, result)
                                           : is_seen_to(survey, option))
            return true;
    }
    return false;
}

static bool offer(struct pass *pass, const struct job *job)
{
    struct survey *survey = pass->survey;
    struct demand *demand = &survey->demand, unwanted = {0};
    demand->is_cut_short |= ++survey->jobs > JOBS_MAX || survey->comparisons > COMPARISONS_MAX;
    if (demand->is_cut_short)
        return false;
    if (is_in(survey->served, job->id))
        return true;
    bool is_asked = survey->asked && job->id == survey->asked->id;
    survey->has_answer |= is_asked;
    if (!(job->choice ? serve_options : serve)(survey, job, is_asked ? demand : &unwanted))
        return false;
    note_served(survey, job->id);
    return true;
}

struct demand *demand_survey(struct pass *pass, const struct job *asked)
{
    const struct pool *pool = pass->pool;
    struct survey *survey = pass->survey = ARENA_NEW(pass->arena, struct survey, 1);
    struct demand *demand = &survey->demand;
    *demand = (struct demand){pass, scaling_headcount(pool),
                              .claimed = ARENA_NEW(pass->arena, bool, pool->nodes.count),
                              .is_cut_short = pass_is_full(pass)};
    demand->headroom = min_i64(pool->scaling.max_nodes - demand->count.all,
                               rental_records_left(pass->state, pool));
    survey->asked = asked;
    scaling_imagine_node(pool, &survey->node);
    survey->room.node = &survey->node;
    gather_bins(survey);
    for (size_t i = 0; i < pass->plan->decisions.count; i++)
        if (pass->plan->decisions.items[i].type == COMMAND_PLACE)
            note_served(survey, pass->plan->decisions.items[i].body.place.job);

    if (demand->headroom > 0 || survey->whole) {
        /* Unallocated jobs are offered a place only while something is idle. */
        pass->rooms.idle += resources_rate(survey->node.capacity, pool->unit);
        order_serve(pass, true, offer, NULL);
        if (!pool->scaling.allocated_only)
            order_serve(pass, false, offer, NULL);
    }
    /* It is behind a job of its queue that found nothing, or is not in the queue at all. */
    if (asked && !survey->has_answer && !demand->is_cut_short)
        serve(survey, asked, demand);
    HASH_CLEAR(hh, survey->served);
    return demand;
}
