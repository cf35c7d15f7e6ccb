#include "policy/gaps.h"

#include <string.h>

#include <utlist.h>

static const enum tenure gone_within[REACH_COUNT] = {
    [REACH_FREE] = TENURES,
    [REACH_UNALLOCATED] = TENURE_UNALLOCATED,
    [REACH_EXPOSED] = TENURE_EXPOSED,
};

/* With room for one more. */
static void copy_gpus(struct rooms *rooms, struct room *room, struct sharing from)
{
    room->sharing =
        (struct sharing){ARENA_NEW(rooms->arena, struct shared_gpu, from.count + 1), from.count};
    room->gaps = ARENA_NEW(rooms->arena, struct gap, from.count + 1);
    if (from.count)
        memcpy(room->sharing.gpus, from.gpus, from.count * sizeof *from.gpus);
    if (!rooms->gaps)
        rooms->gaps = ARENA_NEW(rooms->arena, struct gaps, 1);
}

void gaps_open_room(struct rooms *rooms, struct room *room)
{
    copy_gpus(rooms, room, room->node->sharing);
}

void gaps_index(struct rooms *rooms, struct room *room, int64_t sign)
{
    struct gaps *gaps = rooms->gaps;
    for (enum reach reach = REACH_FREE; reach < REACH_COUNT; reach++) {
        int64_t offer = room_offer(room, reach);
        if (offer >= WHOLE_GPU)
            continue;
        gaps->offering[reach][offer] += sign;
        gaps->bands[reach][offer / GAPS_IN_BAND] += sign;
    }
    for (size_t i = 0; i < room->sharing.count; i++) {
        int64_t size = shared_gpu_gap(&room->sharing.gpus[i], TENURES);
        struct gap *gap = &room->gaps[i];
        gap->room = room;
        gaps->counts[size] += sign;
        rooms->idle += sign * size;
        rooms->idle_in_gaps += sign * size;
        if (sign > 0)
            DL_APPEND(gaps->by_size[size], gap);
        else
            DL_DELETE(gaps->by_size[size], gap);
    }
}

int64_t room_widest_gap(const struct room *room, enum reach reach)
{
    int64_t widest = 0;
    for (size_t i = 0; i < room->sharing.count; i++)
        widest = max_i64(widest, shared_gpu_gap(&room->sharing.gpus[i], gone_within[reach]));
    return widest;
}

int64_t gaps_offering(const struct rooms *rooms, int64_t part, enum reach reach)
{
    int64_t count = 0;
    for (; rooms->gaps && part % GAPS_IN_BAND; part++)
        count += rooms->gaps->offering[reach][part];
    for (; rooms->gaps && part < WHOLE_GPU; part += GAPS_IN_BAND)
        count += rooms->gaps->bands[reach][part / GAPS_IN_BAND];
    return count;
}

int64_t gaps_widest(const struct rooms *rooms)
{
    int64_t size = rooms->idle_in_gaps ? WHOLE_GPU - 1 : 0;
    while (size && !rooms->gaps->counts[size])
        size--;
    return size;
}

static void count_part(struct room *room, int64_t id, enum tenure tenure, int64_t part)
{
    struct footprint change = shared_gpu_count(sharing_find(&room->sharing, id), tenure, part);
    room->now.milli_gpus -= change.now;
    room->soon.milli_gpus -= change.soon;
    room->unallocated += change.unallocated;
    room->exposed += change.exposed;
}

void gaps_admit(struct rooms *rooms, struct room *room, struct resources share)
{
    enum tenure tenure = room_fits_now(room, share) ? TENURE_PROTECTED : TENURE_PINNED;
    int64_t id = sharing_choose(&room->sharing, share.milli_gpus, room->now.milli_gpus);
    if (!sharing_find(&room->sharing, id)) {
        copy_gpus(rooms, room, room->sharing);
        room->sharing.gpus[room->sharing.count++].id = id;
    }
    count_part(room, id, tenure, share.milli_gpus);
}

void gaps_count_leaving(struct room *room, const struct member *member, int64_t sign)
{
    int64_t part = sign * member->share.milli_gpus;
    count_part(room, member->shared, TENURE_LEAVING, part);
    count_part(room, member->shared,
               terms_allocated(&member->job->terms) ? TENURE_EXPOSED : TENURE_UNALLOCATED, -part);
}
