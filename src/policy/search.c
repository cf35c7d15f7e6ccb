#include "policy/search.h"

#include <stdlib.h>
#include <string.h>

#include "core/account.h"
#include "core/booking.h"
#include "core/job.h"
#include "core/options.h"
#include "core/promise.h"
#include "policy/domains.h"
#include "policy/filters.h"
#include "policy/foresight.h"
#include "policy/keep.h"
#include "policy/rivals.h"
#include "policy/scoring.h"
#include "policy/victims.h"

/* In GPUs. A stop costs its owner a restart however small the job is. */
#define STOP_COST 3.0
#define ALLOCATED_COST_FACTOR 1e6

enum { PROBES_MAX = 32, PROBED_RUN_MIN = 4 };

/* What it would take to have one room. */
struct option {
    struct room *room;
    double cost;
    int64_t anchor_ms;
    int64_t spare;           /* The rate that would be left over; negated to spread. */
    int64_t ready_ms;        /* When the room would be free. */
    int64_t latest_start_ms; /* Of its victims. */
    struct candidate *victims;
    size_t n_victims;
    bool chosen;
};

/* Working memory that every search of a pass uses in turn. */
struct search {
    struct pass *pass;
    const struct job *job;
    enum reach reach;
    ground_finder *ground;
    struct candidate
        *candidates; /* The options' victims, and after them those of the room in hand. */
    size_t n_candidates, candidates_max;
    size_t most_members;    /* On any room weighed. */
    struct option *options; /* Of the rooms that were usable, by index; `room` may since be NULL. */
    size_t n_options, options_max;
    uint32_t *places; /* By room: where among those it is, if anywhere. */
    uint64_t *wanted; /* The set of rooms to weigh. */
};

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

static bool weigh_room(struct search *search, struct room *room, struct option *option)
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

/* Of two as cheap, the one that keeps allocated work together; then the tighter fit; then the one
 * that comes sooner; then the one that wastes less work. */
static bool is_better(const struct option *a, const struct option *b)
{
    if (a->cost != b->cost)
        return a->cost < b->cost;
    if (a->anchor_ms != b->anchor_ms)
        return a->anchor_ms > b->anchor_ms;
    if (a->spare != b->spare)
        return a->spare < b->spare;
    return a->ready_ms != b->ready_ms ? a->ready_ms < b->ready_ms
                                      : a->latest_start_ms > b->latest_start_ms;
}

static struct option *option_of(const struct search *search, const struct room *room)
{
    uint32_t place = search->places[room - search->pass->rooms.all];
    return place < search->n_options && search->options[place].room == room
               ? &search->options[place]
               : NULL;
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
            (best.room && is_better(&best, &bound)))
            room_set_remove(rooms, search->wanted, room);
        else if (!hope.room || is_better(&bound, &hope))
            hope = bound;
        if (++seen % run || !hope.room)
            continue;
        if (weigh_room(search, hope.room, &weighed) && (!best.room || is_better(&weighed, &best)))
            best = weighed;
        hope.room = NULL;
    }
    search->pass->effort += (int64_t)count * EFFORT_GLANCE;
    if (!best.room)
        return;
    FOR_ROOMS (room, rooms, search->wanted) {
        struct option bound = at_best(search, room);
        if (is_better(&best, &bound))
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

/* Weighs the rooms. Returns how many are usable, and when the slowest of them would be free. */
static int64_t survey(struct search *search, int64_t *latest_ms)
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
        if (!weigh_room(search, room, option))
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

static struct search *begin_search(struct pass *pass, const struct job *job, enum reach reach,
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

static struct option *cheapest(const struct search *search)
{
    struct option *best = NULL;
    for (size_t i = 0; i < search->n_options; i++) {
        struct option *option = &search->options[i];
        if (option->room && !option->chosen && (!best || is_better(option, best)))
            best = option;
    }
    ALLOT_ASSERT(best);
    return best;
}

/* A gang that is stopped for one room makes its other rooms cheaper. */
static void reweigh_rooms_of(struct search *search, const struct job *victim, int64_t latest_ms)
{
    for (size_t rank = 0; rank < victim->attempt->n_members; rank++) {
        struct room *room = room_of(&search->pass->rooms, victim->attempt->members[rank].node);
        struct option *option = option_of(search, room), fresh;
        if (option && !option->chosen && weigh_room(search, room, &fresh) &&
            fresh.ready_ms <= latest_ms && is_better(&fresh, option))
            *option = fresh;
    }
}

static void take_option(struct search *search, struct option *option, struct site *site,
                        int64_t latest_ms)
{
    struct rooms *rooms = &search->pass->rooms;
    site->room_by_ms = max_i64(site->room_by_ms, option->ready_ms);
    option->chosen = true;
    for (size_t i = 0; i < option->n_victims; i++) {
        const struct job *victim = option->victims[i].member->job;
        if (room_has_taken(option->room, victim))
            continue;
        rooms_take(rooms, victim);
        site->victims[site->n_victims++] =
            (struct victim){victim->id, victim->attempt->number, option->victims[i].ground};
        reweigh_rooms_of(search, victim, latest_ms);
    }
}

/* Takes the cheapest of the usable rooms. */
static struct site *take_site(struct search *search, int64_t latest_ms)
{
    struct arena *arena = search->pass->arena;
    int64_t nodes = search->job->terms.nodes;
    struct site *site = ARENA_NEW(arena, struct site, 1);
    site->rooms = ARENA_NEW(arena, struct room *, nodes);
    site->victims = ARENA_NEW(arena, struct victim, (size_t)nodes * search->most_members);
    for (int64_t rank = 0; rank < nodes; rank++) {
        struct option *option = cheapest(search);
        site->rooms[rank] = option->room;
        take_option(search, option, site, latest_ms);
    }
    return site;
}

static double allocated_cost(const struct job *victim)
{
    return terms_allocated(&victim->terms)
               ? STOP_COST + (double)terms_rate(&victim->terms) / WHOLE_GPU
               : 0;
}

/* Unallocated work gives way to a tighter gang, and allocated work does not. */
static struct spot spot_of(const struct option *option)
{
    struct spot spot = {option->room, 0, option->cost};
    for (size_t i = 0; i < option->n_victims; i++)
        if (terms_allocated(&option->victims[i].member->job->terms))
            spot.price += option->victims[i].cost;
    return spot;
}

static int compare_options(const void *left, const void *right)
{
    const struct option *a = left, *b = right;
    int order = COMPARE(spot_of(a).price, spot_of(b).price);
    if (!order)
        order = is_better(b, a) - is_better(a, b);
    return order ? order : COMPARE(a->room->node->id, b->room->node->id);
}

/* The usable rooms that span the fewest domains, by rank; or NULL. */
static struct room **choose_domains(struct search *search, size_t usable)
{
    struct rooms *rooms = &search->pass->rooms;
    size_t nodes = (size_t)search->job->terms.nodes, count = 0;
    struct option *options = must_alloc(usable * sizeof *options);
    struct spot *spots = must_alloc(usable * sizeof *spots);
    size_t *chosen = ARENA_NEW(rooms->arena, size_t, nodes);
    struct room **by_rank = NULL;
    for (size_t i = 0; i < search->n_options; i++)
        if (search->options[i].room)
            options[count++] = search->options[i];
    qsort(options, count, sizeof *options, compare_options);
    for (size_t i = 0; i < count; i++)
        spots[i] = spot_of(&options[i]);
    if (domains_choose(rooms, search->job, spots, count, PRICE_SUM, chosen))
        by_rank = ARENA_NEW(rooms->arena, struct room *, nodes);
    for (size_t rank = 0; by_rank && rank < nodes; rank++)
        by_rank[rank] = spots[chosen[rank]].room;
    free(options);
    free(spots);
    return by_rank;
}

static struct site *take_rooms(struct search *search, struct room **by_rank, int64_t latest_ms)
{
    for (size_t i = 0; i < search->n_options; i++)
        search->options[i].chosen = true;
    for (int64_t rank = 0; rank < search->job->terms.nodes; rank++)
        option_of(search, by_rank[rank])->chosen = false;
    struct site *site = take_site(search, latest_ms);
    site->rooms = by_rank;
    return site;
}

static double harm_of(const struct search *search, const struct site *site)
{
    double harm = 0;
    for (size_t i = 0; i < site->n_victims; i++)
        harm += allocated_cost(job_table_get(&search->pass->state->jobs, site->victims[i].job));
    return harm;
}

/* Rooms that look as cheap one by one may belong to different gangs, so the tightest site is held
 * against the one that pays no heed to topology. */
static struct site *take_tight_site(struct search *search, size_t usable, int64_t latest_ms)
{
    struct pass *pass = search->pass;
    struct room **tight = choose_domains(search, usable);
    struct site *site = tight ? take_rooms(search, tight, latest_ms) : NULL;
    double harm = site ? harm_of(search, site) : 0;
    if (!site || harm <= 0)
        return site;
    search_abandon(pass, site);
    survey(search, &latest_ms);
    for (size_t i = 0; i < search->n_options; i++)
        if (search->options[i].room &&
            !domains_share(&pass->rooms, search->job, tight[0], search->options[i].room))
            search->options[i].room = NULL;
    site = take_site(search, latest_ms);
    if (harm_of(search, site) < harm) {
        domains_gather(&pass->rooms, search->job, site->rooms, (size_t)search->job->terms.nodes);
        return site;
    }
    search_abandon(pass, site);
    survey(search, &latest_ms);
    return take_rooms(search, tight, latest_ms);
}

struct site *search_site(struct pass *pass, const struct job *job, enum reach reach,
                         ground_finder *ground)
{
    int64_t nodes = job->terms.nodes, latest_ms;
    if (rooms_offering(&pass->rooms, &job->terms, reach) < nodes)
        return NULL;
    struct search *search = begin_search(pass, job, reach, ground);
    int64_t usable = survey(search, &latest_ms);
    if (usable < nodes)
        return NULL;
    return domains_matter(&pass->rooms, job) ? take_tight_site(search, (size_t)usable, latest_ms)
                                             : take_site(search, latest_ms);
}

void search_abandon(struct pass *pass, const struct site *site)
{
    for (size_t i = site->n_victims; i-- > 0;)
        rooms_give_back(&pass->rooms, job_table_get(&pass->state->jobs, site->victims[i].job));
}
