#include "policy/rooms.h"

#include <utlist.h>

#include "core/contract.h"
#include "core/job.h"
#include "core/node.h"
#include "core/occupancy.h"
#include "core/pool.h"
#include "policy/constraints.h"
#include "policy/filters.h"
#include "policy/gaps.h"

enum { NODES_PREFETCHED = 8 };

struct taken {
    const struct job *job;
    int64_t settled_before_ms;
    struct taken *next;
};

static int64_t offer_unshared(const struct room *room, enum reach reach)
{
    if (reach == REACH_FREE)
        return max_i64(resources_rate(room->now, room->unit), 0);
    return resources_rate(room->soon, room->unit) + room->unallocated +
           (reach == REACH_EXPOSED ? room->exposed : 0);
}

int64_t room_offer(const struct room *room, enum reach reach)
{
    int64_t offer = offer_unshared(room, reach);
    return offer || !room->sharing.count ? offer : room_widest_gap(room, reach);
}

/* Counts an open room in (sign 1) or out (-1) of the indexes. */
static void index_room(struct rooms *rooms, struct room *room, int64_t sign)
{
    if (!room->open)
        return;
    size_t word = (size_t)(room - rooms->all) / 64, bit = (size_t)(room - rooms->all) % 64;
    for (enum reach reach = REACH_FREE; reach < REACH_COUNT; reach++) {
        int64_t offer = room_offer(room, reach);
        rooms->offering[reach][offer / WHOLE_GPU] += sign;
        rooms->some[reach][word] ^= (uint64_t)(offer > 0) << bit;
        rooms->most[reach][word] ^= (uint64_t)(offer / WHOLE_GPU == rooms->largest) << bit;
    }
    if (room->sharing.count)
        gaps_index(rooms, room, sign);
    int64_t idle = offer_unshared(room, REACH_FREE);
    rooms->idle += sign * idle;
    if (idle && sign > 0)
        DL_APPEND(rooms->by_free[idle / WHOLE_GPU], room);
    else if (idle)
        DL_DELETE(rooms->by_free[idle / WHOLE_GPU], room);
}

static void prefetch_node(const struct node *node)
{
    __builtin_prefetch(&node->id);
    __builtin_prefetch(&node->capacity);
    __builtin_prefetch(&node->draining);
    __builtin_prefetch(&node->removed);
    for (const char *at = (const char *)&node->held; at < (const char *)(node + 1); at += 64)
        __builtin_prefetch(at);
}

void rooms_init(struct rooms *rooms, struct arena *arena, const struct state *state,
                const struct pool *pool, const struct outlook *outlook)
{
    int64_t largest = pool_largest_node(pool) / WHOLE_GPU;
    *rooms = (struct rooms){
        .state = state,
        .arena = arena,
        .now_ms = outlook->now_ms,
        .all = ARENA_NEW(arena, struct room, pool->nodes.count),
        .count = pool->nodes.count,
        .largest = largest,
        .placement = (enum placement)pool->placement,
        .sized = ARENA_NEW(arena, int64_t, largest + 1),
        .by_free = ARENA_NEW(arena, struct room *, largest + 1),
    };
    filters_choose(rooms, pool);
    if (pool->has_labels)
        constraints_init(rooms);
    for (enum reach reach = REACH_FREE; reach < REACH_COUNT; reach++) {
        rooms->offering[reach] = ARENA_NEW(arena, int64_t, largest + 1);
        rooms->some[reach] = ARENA_NEW(arena, uint64_t, room_set_words(rooms));
        rooms->most[reach] = ARENA_NEW(arena, uint64_t, room_set_words(rooms));
    }
    for (size_t i = 0; i < rooms->count; i++) {
        const struct node *node = pool->nodes.items[i];
        struct room *room = &rooms->all[i];
        if (i + NODES_PREFETCHED < rooms->count)
            prefetch_node(pool->nodes.items[i + NODES_PREFETCHED]);
        room->node = node;
        room->unit = (enum unit)pool->unit;
        room->open = node_takes_work(node) &&
                     (!outlook->reachable || outlook->reachable(outlook->context, node));
        /* A node that was removed may be larger than any that is left. */
        if (room->open)
            rooms->sized[room_size(room) / WHOLE_GPU]++;
        room->now = node_free_now(node);
        room->soon = node_free_soon(node);
        room->unallocated = node->unallocated;
        room->exposed = node->exposed;
        room->held_until_ms = node->held_until_ms;
        room->holder = node->holder;
        room->anchor_ms = node->anchors * rooms->now_ms - node->anchors_ms;
        room->promised = node->promised;
        room->due_ms = node->promised ? node->promised->pledge->due_ms : 0;
        if (node->sharing.count)
            gaps_open_room(rooms, room);
        index_room(rooms, room, 1);
    }
}

int64_t member_units(const struct terms *terms)
{
    if (terms_count_cores(terms))
        return terms->milli_cpus / THOUSAND;
    return divide_up(terms->milli_gpus, terms->nodes * WHOLE_GPU);
}

static int64_t count_from(const struct rooms *rooms, const int64_t *counts, int64_t gpus)
{
    int64_t count = 0;
    for (; gpus <= rooms->largest; gpus++)
        count += counts[gpus];
    return count;
}

int64_t rooms_offering(const struct rooms *rooms, const struct terms *terms, enum reach reach)
{
    return count_from(rooms, rooms->offering[reach], member_units(terms)) +
           (is_fraction(terms->milli_gpus) ? gaps_offering(rooms, terms->milli_gpus, reach) : 0);
}

int64_t rooms_large_enough(const struct rooms *rooms, const struct terms *terms)
{
    return count_from(rooms, rooms->sized, member_units(terms));
}

bool rooms_have_size(const struct rooms *rooms, int64_t milli_gpus)
{
    return !is_fraction(milli_gpus) && milli_gpus / WHOLE_GPU <= rooms->largest &&
           rooms->sized[milli_gpus / WHOLE_GPU];
}

int64_t room_settled_ms(const struct rooms *rooms, const struct room *room)
{
    return max_i64(contract_node_settled_by_ms(room->node, rooms->now_ms), room->settled_ms);
}

int64_t room_empty_ms(const struct rooms *rooms, const struct room *room)
{
    return max_i64(contract_node_empty_by_ms(rooms->state, room->node, rooms->now_ms),
                   room->newcomers_ms);
}

static void note_change(struct rooms *rooms, const struct room *room)
{
    struct room_change *change = ARENA_NEW(rooms->arena, struct room_change, 1);
    *change = (struct room_change){room, rooms->changes};
    rooms->changes = change;
}

void room_promise(struct rooms *rooms, struct room *room, const struct job *job, int64_t due_ms)
{
    room->promised = job;
    room->due_ms = due_ms;
    note_change(rooms, room);
}

void room_admit(struct rooms *rooms, struct room *room, const struct terms *terms, int64_t rank,
                int64_t room_by_ms)
{
    struct resources share = terms_share(terms, room->node->capacity, rank);
    index_room(rooms, room, -1);
    if (is_fraction(share.milli_gpus)) {
        gaps_admit(rooms, room, share);
        share.milli_gpus = 0;
    }
    room->now = resources_minus(room->now, share);
    room->soon = resources_minus(room->soon, share);
    ALLOT_ASSERT(resources_fit((struct resources){0}, room->soon));
    note_change(rooms, room);
    room->newly_allocated |= terms_allocated(terms);
    room->newcomers_ms = max_i64(
        room->newcomers_ms, room_by_ms + contract_hold_ms(rooms->state, terms) + terms->grace_ms);
    index_room(rooms, room, 1);
}

/* Counts the member as leaving (sign 1), or as staying after all (-1). */
static void count_leaving(struct rooms *rooms, struct room *room, const struct member *member,
                          int64_t sign)
{
    index_room(rooms, room, -1);
    struct resources share = resources_times(member->share, sign);
    if (member->shared) {
        gaps_count_leaving(room, member, sign);
        share.milli_gpus = 0;
    } else {
        *(terms_allocated(&member->job->terms) ? &room->exposed : &room->unallocated) -=
            share_rate(share);
    }
    room->soon = resources_plus(room->soon, share);
    index_room(rooms, room, 1);
}

void rooms_take(struct rooms *rooms, const struct job *job)
{
    for (size_t rank = 0; rank < job->attempt->n_members; rank++) {
        struct room *room = room_of(rooms, job->attempt->members[rank].node);
        struct taken *taken = ARENA_NEW(rooms->arena, struct taken, 1);
        *taken = (struct taken){job, room->settled_ms, room->taken};
        room->taken = taken;
        room->settled_ms = max_i64(room->settled_ms, rooms->now_ms + job->terms.grace_ms);
        count_leaving(rooms, room, &job->attempt->members[rank], 1);
    }
}

void rooms_give_back(struct rooms *rooms, const struct job *job)
{
    for (size_t rank = 0; rank < job->attempt->n_members; rank++) {
        struct room *room = room_of(rooms, job->attempt->members[rank].node);
        ALLOT_ASSERT(room->taken && room->taken->job == job);
        room->settled_ms = room->taken->settled_before_ms;
        room->taken = room->taken->next;
        count_leaving(rooms, room, &job->attempt->members[rank], -1);
    }
}

bool room_has_taken(const struct room *room, const struct job *job)
{
    const struct taken *taken = room->taken;
    while (taken && taken->job != job)
        taken = taken->next;
    return taken;
}
