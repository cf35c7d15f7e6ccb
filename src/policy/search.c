#include "policy/search.h"

#include <stdlib.h>

#include "policy/canvass.h"
#include "policy/domains.h"

static struct option *option_of(const struct search *search, const struct room *room)
{
    uint32_t place = search->places[room - search->pass->rooms.all];
    return place < search->n_options && search->options[place].room == room
               ? &search->options[place]
               : NULL;
}

static struct option *cheapest(const struct search *search)
{
    struct option *best = NULL;
    for (size_t i = 0; i < search->n_options; i++) {
        struct option *option = &search->options[i];
        if (option->room && !option->chosen && (!best || option_is_better(option, best)))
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
        if (option && !option->chosen && canvass_room(search, room, &fresh) &&
            fresh.ready_ms <= latest_ms && option_is_better(&fresh, option))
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
        order = option_is_better(b, a) - option_is_better(a, b);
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
    canvass_rooms(search, &latest_ms);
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
    canvass_rooms(search, &latest_ms);
    return take_rooms(search, tight, latest_ms);
}

struct site *search_site(struct pass *pass, const struct job *job, enum reach reach,
                         ground_finder *ground)
{
    int64_t nodes = job->terms.nodes, latest_ms;
    if (rooms_offering(&pass->rooms, &job->terms, reach) < nodes)
        return NULL;
    struct search *search = canvass_begin(pass, job, reach, ground);
    int64_t usable = canvass_rooms(search, &latest_ms);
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
