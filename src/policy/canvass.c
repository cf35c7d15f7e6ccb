#include "policy/canvass.h"

#include <string.h>

#include "core/account.h"
#include "core/booking.h"
#include "core/job.h"
#include "core/options.h"
#include "core/promise.h"
#include "policy/filters.h"
#include "policy/foresight.h"
#include "policy/keep.h"
#include "policy/rivals.h"
#include "policy/scoring.h"

#define ALLOCATED_COST_FACTOR 1e6

enum { PROBES_MAX = 32, PROBED_RUN_MIN = 4 };

static double cost_of_stopping(const struct job *job, const struct job *victim)
{
    double cost = STOP_COST + (double)terms_rate(&victim->terms) / WHOLE_GPU;
    if (terms_allocated(&victim->terms))
        cost *= ALLOCATED_COST_FACTOR;
    /* One gang's stop can clear several of the nodes that another needs. */
    return cost / (double)min_i64(victim->terms.nodes, job->terms.nodes);
}

/* Room for `count` more. What earlier options point to stays where it is. */
static struct candidate *reserve_candidates(struct search *search, size_t count)
{
    if (!search->candidates || search->n_candidates + count > search->candidates_max) {
        search->candidates_max = 2 * (search->candidates_max + count) + 32;
        search->candidates =
            ARENA_NEW(search->pass->arena, struct candidate, search->candidates_max);
        search->n_candidates = 0;
    }
    return search->candidates + search->n_candidates;
}

static size_t gather_candidates(struct search *search, const struct room *room,
                                struct candidate *candidates)
{
    struct pass *pass = search->pass;
    const struct node *node = room->node;
    size_t count = 0;
    for (size_t i = 0; i < node->members.count; i++) {
        const struct member *member = node->members.items[i];
        const struct job *victim = member->job;
        if ((terms_allocated(&victim->terms) && search->reach != REACH_EXPOSED) ||
            !pass_may_stop(pass, victim) || room_has_taken(room, victim))
            continue;
        int ground = search->ground(pass, search->job, room, victim);
        if (ground != NO_GROUND)
            candidates[count++] =
                (struct candidate){member, ground, .cost = cost_of_stopping(search->job, victim)};
    }
    return count;
}

static int64_t anchor_for(const struct search *search, const struct room *room)
{
    const struct terms *terms = &search->job->terms;
    return job_spreads(&search->pass->rooms, search->job) || is_fraction(terms->milli_gpus) ||
                   terms_rate(terms) >= room_size(room)
               ? 0
               : room->anchor_ms;
}

bool canvass_room(struct search *search, struct room *room, struct option *option)
{
    struct pass *pass = search->pass;
    const struct job *job = search->job;
    if (!room->open || room_offer(room, search->reach) * job->terms.nodes < terms_rate(&job->terms))
        return false;
    pass->effort += EFFORT_ROOM;
    struct resources need = terms_share(&job->terms, room->node->capacity, 0);
    bool is_free_soon = sharing_fits(&room->sharing, TENURE_LEAVING, need, room->soon);
    struct candidate *candidates = reserve_candidates(search, 2 * room->node->members.count);
    size_t count = is_free_soon ? 0 : gather_candidates(search, room, candidates);
    *option = (struct option){.room = room, .victims = candidates, .ready_ms = pass->now_ms};
    struct victims victims;
    if (!victims_choose(room, need, candidates, count, &victims))
        return false;
    option->n_victims = victims.count;
    search->n_candidates += option->n_victims;
    if (room->node->members.count > search->most_members)
        search->most_members = room->node->members.count;
    option->spare = job_spreads(&pass->rooms, job) ? -victims.spare : victims.spare;
    option->anchor_ms = anchor_for(search, room);
    if (!room_fits_now(room, need))
        option->ready_ms = room_settled_ms(&pass->rooms, room);
    for (size_t i = 0; i < option->n_victims; i++) {
        const struct job *victim = option->victims[i].member->job;
        option->cost += option->victims[i].cost;
        option->ready_ms = max_i64(option->ready_ms, pass->now_ms + victim->terms.grace_ms);
        option->latest_start_ms = max_i64(option->latest_start_ms, victim->attempt->launch_ms);
    }
    /* A cheaper room is no use to a promised job if it comes too late. */
    const struct pledge *pledge = job_principal(job)->pledge;
    int64_t latest_ms = pledge ? pledge_clear_by_ms(pledge) : 0;
    if (latest_ms > pass->now_ms && option->ready_ms > latest_ms)
        return false;
    return room_allows(&pass->rooms, room, job, option->ready_ms);
}

static void want_footholds(void *context, const struct footholds *footholds)
{
    struct search *search = context;
    for (size_t i = 0; i < footholds->count; i++)
        room_set_add(&search->pass->rooms, search->wanted, footholds->items[i].room);
}

/* The best that the room could be for a job of one node, without a look at its jobs. */
static struct option at_best(const struct search *search, struct room *room)
{
    int64_t lacking = terms_rate(&search->job->terms) - room_offer(room, REACH_UNALLOCATED);
    struct option option = {room, .anchor_ms = anchor_for(search, room), .spare = INT64_MIN};
    if (lacking > 0)
        option.cost = (STOP_COST + (room->sharing.count ? 0 : (double)lacking / WHOLE_GPU)) *
                      ALLOCATED_COST_FACTOR;
    return option;
}

/* Weighs the most promising room of each of a few runs, and gives up those that cannot match the
 * best of them. */
static void prune_rooms(struct search *search, size_t count)
{
    const struct rooms *rooms = &search->pass->rooms;
    struct option best = {0}, hope = {0}, weighed;
    size_t seen = 0, run = count / PROBES_MAX + PROBED_RUN_MIN;
    FOR_ROOMS (room, rooms, search->wanted) {
        struct option bound = at_best(search, room);
        if (room_offer(room, search->reach) < terms_rate(&search->job->terms) ||
            (best.room && option_is_better(&best, &bound)))
            room_set_remove(rooms, search->wanted, room);
        else if (!hope.room || option_is_better(&bound, &hope))
            hope = bound;
        if (++seen % run || !hope.room)
            continue;
        if (canvass_room(search, hope.room, &weighed) &&
            (!best.room || option_is_better(&weighed, &best)))
            best = weighed;
        hope.room = NULL;
    }
    search->pass->effort += (int64_t)count * EFFORT_GLANCE;
    if (!best.room)
        return;
    FOR_ROOMS (room, rooms, search->wanted) {
        struct option bound = at_best(search, room);
        if (option_is_better(&best, &bound))
            room_set_remove(rooms, search->wanted, room);
    }
}

static bool has_promise(struct pass *pass, const struct job *job)
{
    return job->pledge || pass_tally(pass, account_top(job->account))->newly_promised == job;
}

/* Leaves out rooms that would be of no use. Returns no fewer than are left. */
static size_t choose_rooms(struct search *search)
{
    struct pass *pass = search->pass;
    const struct rooms *rooms = &pass->rooms;
    const struct job *job = search->job;
    const uint64_t *reaching = rooms_reaching(rooms, &job->terms, search->reach);
    size_t count = 0, bytes = room_set_words(rooms) * sizeof *reaching;
    if (!pass->plan->is_exhaustive && job->terms.booking) {
        const struct booking *booking = booking_find(pass->state, job->terms.booking);
        memset(search->wanted, 0, bytes);
        for (size_t i = 0; i < booking->n_berths; i++)
            room_set_add(rooms, search->wanted, room_of(rooms, booking->berths[i].node));
    } else if (!pass->plan->is_exhaustive && search->reach == REACH_EXPOSED &&
               search->ground == ground_by_rank && !has_promise(pass, job)) {
        memcpy(search->wanted, rooms->some[REACH_UNALLOCATED], bytes);
        rivals_visit(pass, job, want_footholds, search);
    } else {
        memcpy(search->wanted, reaching, bytes);
    }
    keep_narrow(pass, job, search->wanted);
    for (size_t i = 0; i < room_set_words(rooms); i++)
        count += (size_t)__builtin_popcountll(search->wanted[i] &= reaching[i]);
    if (!pass->plan->is_exhaustive && search->reach == REACH_EXPOSED && job->terms.nodes == 1 &&
        count > PROBED_RUN_MIN)
        prune_rooms(search, count);
    return count;
}

int64_t canvass_rooms(struct search *search, int64_t *latest_ms)
{
    struct rooms *rooms = &search->pass->rooms;
    size_t wanted = choose_rooms(search);
    if (wanted > search->options_max) {
        search->options_max = wanted + wanted / 2;
        search->options = ARENA_NEW(rooms->arena, struct option, search->options_max);
    }
    *latest_ms = rooms->now_ms;
    search->n_options = 0;
    struct foresight foresight;
    foresight_begin(&foresight, rooms, search->wanted);
    for (struct room *room; (room = foresight_next(&foresight));) {
        struct option *option = &search->options[search->n_options];
        if (!canvass_room(search, room, option))
            continue;
        *latest_ms = max_i64(*latest_ms, option->ready_ms);
        search->places[room - rooms->all] = (uint32_t)search->n_options++;
    }
    int64_t usable = 0;
    for (size_t i = 0; i < search->n_options; i++) {
        struct option *option = &search->options[i];
        /* A gang holds each of its rooms until the slowest is free. */
        if (search->job->terms.nodes > 1 &&
            !room_allows(rooms, option->room, search->job, *latest_ms))
            option->room = NULL;
        usable += option->room != NULL;
    }
    return usable;
}

struct search *canvass_begin(struct pass *pass, const struct job *job, enum reach reach,
                             ground_finder *ground)
{
    if (!pass->search) {
        pass->search = ARENA_NEW(pass->arena, struct search, 1);
        pass->search->places = ARENA_NEW(pass->arena, uint32_t, pass->rooms.count);
        pass->search->wanted = ARENA_NEW(pass->arena, uint64_t, room_set_words(&pass->rooms));
    }
    pass->search->n_candidates = 0;
    pass->search->pass = pass;
    pass->search->job = job;
    pass->search->reach = reach;
    pass->search->ground = ground;
    return pass->search;
}
