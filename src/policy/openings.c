#include "policy/openings.h"

#include <string.h>

#include "core/job.h"
#include "policy/filters.h"
#include "policy/keep.h"
#include "policy/rivals.h"

enum { OPENINGS_COMPARED_MAX = 16 };

/* Working memory. */
struct gains {
    struct gain {
        struct room *room;
        struct resources amount;
    } * items;
    size_t count;
    uint32_t *places; /* By room: 1 more than its place among those, or 0. */
    struct opening *found;
    size_t n_found;
    int64_t rooms;
    uint64_t *set;
};

static struct gains *begin(struct pass *pass)
{
    if (!pass->gains) {
        size_t rooms = pass->rooms.count;
        pass->gains = ARENA_NEW(pass->arena, struct gains, 1);
        pass->gains->items = ARENA_NEW(pass->arena, struct gain, rooms);
        pass->gains->places = ARENA_NEW(pass->arena, uint32_t, rooms);
        pass->gains->found = ARENA_NEW(pass->arena, struct opening, rooms);
        pass->gains->set = ARENA_NEW(pass->arena, uint64_t, room_set_words(&pass->rooms));
    }
    pass->gains->count = pass->gains->n_found = 0;
    pass->gains->rooms = 0;
    return pass->gains;
}

static bool is_open_to(struct pass *pass, const struct room *room, const struct job *job,
                       int64_t offer)
{
    pass->effort += EFFORT_GLANCE;
    return offer * job->terms.nodes >= terms_rate(&job->terms) &&
           room_allows(&pass->rooms, room, job, pass->now_ms);
}

/* Returns what could be freed. */
static struct resources add_opening(struct gains *gains, const struct room *room,
                                    struct resources more)
{
    const struct node *node = room->node;
    struct opening opening = {node->capacity, resources_plus(room->soon, more), 1};
    for (size_t i = 0; (room->unallocated || room->sharing.count) && i < node->members.count; i++)
        if (!terms_allocated(&node->members.items[i]->job->terms))
            opening.most = resources_plus(opening.most, node->members.items[i]->share);
    opening.most.milli_gpus = node->capacity.milli_gpus;
    gains->rooms++;
    for (size_t i = 0; i < gains->n_found && i < OPENINGS_COMPARED_MAX; i++)
        if (memcmp(&gains->found[i], &opening, offsetof(struct opening, rooms)) == 0) {
            gains->found[i].rooms++;
            return opening.most;
        }
    gains->found[gains->n_found++] = opening;
    return opening.most;
}

static struct openings finish(struct pass *pass, const struct gains *gains)
{
    return (struct openings){
        arena_copy(pass->arena, gains->found, gains->n_found * sizeof *gains->found),
        gains->n_found, gains->rooms, false};
}

struct openings openings_gentle(struct pass *pass, const struct job *job, bool may_stop)
{
    struct gains *gains = begin(pass);
    const struct rooms *rooms = &pass->rooms;
    memcpy(gains->set, rooms_reaching(rooms, &job->terms, REACH_UNALLOCATED),
           room_set_words(rooms) * sizeof *gains->set);
    keep_narrow(pass, job, gains->set);
    int64_t wanted = may_stop ? job->terms.nodes : INT64_MAX;
    FOR_ROOMS (room, rooms, gains->set) {
        if (is_open_to(pass, room, job, room_offer(room, REACH_UNALLOCATED)))
            wanted -= resources_fit(terms_share(&job->terms, room->node->capacity, 0),
                                    add_opening(gains, room, (struct resources){0}));
        if (!wanted)
            break;
    }
    struct openings openings = finish(pass, gains);
    openings.is_partial = !wanted;
    return openings;
}

static void add_footholds(void *context, const struct footholds *footholds)
{
    struct pass *pass = context;
    struct gains *gains = pass->gains;
    for (size_t i = 0; i < footholds->count; i++) {
        const struct foothold *foothold = &footholds->items[i];
        uint32_t *place = &gains->places[foothold->room - pass->rooms.all];
        if (!*place) {
            gains->items[gains->count++] = (struct gain){.room = foothold->room};
            *place = (uint32_t)gains->count;
        }
        struct gain *gain = &gains->items[*place - 1];
        gain->amount = resources_plus(gain->amount, foothold->share);
    }
}

struct openings openings_by_rank(struct pass *pass, const struct job *job)
{
    struct gains *gains = begin(pass);
    rivals_visit(pass, job, add_footholds, pass);
    for (const struct gain *gain = gains->items; gain < gains->items + gains->count; gain++) {
        const struct room *room = gain->room;
        int64_t offer =
            min_i64(room_offer(room, REACH_EXPOSED),
                    room_offer(room, REACH_UNALLOCATED) + resources_rate(gain->amount, room->unit));
        gains->places[room - pass->rooms.all] = 0;
        if (room->open && is_open_to(pass, room, job, offer))
            add_opening(gains, room, gain->amount);
    }
    return finish(pass, gains);
}

bool openings_exist(struct pass *pass, const struct job *job)
{
    const struct rooms *rooms = &pass->rooms;
    const uint64_t *reaching = rooms_reaching(rooms, &job->terms, REACH_EXPOSED);
    uint64_t *set = memcpy(begin(pass)->set, rooms->some[REACH_UNALLOCATED],
                           room_set_words(rooms) * sizeof *set);
    int64_t wanted = job->terms.nodes;
    rivals_mark_all(pass, job, set);
    for (size_t i = 0; i < room_set_words(rooms); i++)
        set[i] &= reaching[i];
    keep_narrow(pass, job, set);
    FOR_ROOMS (room, rooms, set)
        if (is_open_to(pass, room, job, room_offer(room, REACH_EXPOSED)) && !--wanted)
            return true;
    return false;
}

int64_t openings_fitting(struct openings openings, const struct terms *terms)
{
    struct resources capacity = {0}, need = {0};
    int64_t count = openings.is_partial ? terms->nodes : 0;
    for (size_t i = 0; i < openings.count && count < terms->nodes; i++) {
        const struct opening *at = &openings.items[i];
        if (!resources_equal(at->capacity, capacity))
            need = terms_share(terms, capacity = at->capacity, 0);
        count += resources_fit(need, at->most) ? at->rooms : 0;
    }
    return count;
}
