#include "policy/spot.h"

static bool in_use(const struct state *state, const struct pool *pool)
{
    (void)state;
    return pool->interruptible;
}

static int64_t opens_ms(const struct rooms *rooms, const struct room *room, const struct job *job,
                        int64_t room_by_ms)
{
    (void)rooms;
    return terms_allocated(&job->terms) && node_is_interruptible(room->node) ? FILTER_NEVER
                                                                             : room_by_ms;
}

static void say(struct buffer *text, const struct state *state, const struct room *room,
                const struct job *job)
{
    (void)state, (void)job;
    buffer_printf(text,
                  "the room that it could have is on interruptible nodes such as %s, which take "
                  "only unallocated work",
                  room->node->name);
}

const struct filter spot_filter = {"interruptible", in_use, opens_ms, say};
