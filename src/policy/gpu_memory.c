#include "policy/gpu_memory.h"

#include "core/sizing.h"

/* A job was sized for a GPU that the pool once had, so it fits any that is as large as them all. */
static bool in_use(const struct state *state, const struct pool *pool)
{
    (void)state;
    for (size_t i = 0; i < pool->kinds.count; i++)
        if (pool->kinds.items[i].gpu_memory_mib < pool->most_gpu_memory_mib)
            return true;
    return false;
}

static int64_t opens_ms(const struct rooms *rooms, const struct room *room, const struct job *job,
                        int64_t room_by_ms)
{
    (void)rooms;
    return terms_have_gpu_memory(&job->terms, room->node->gpu_memory_mib) ? room_by_ms
                                                                          : FILTER_NEVER;
}

static void say(struct buffer *text, const struct state *state, const struct room *room,
                const struct job *job)
{
    (void)state;
    buffer_printf(text,
                  "it needs %s on each GPU, and where there is room, as on %s, it would have %s",
                  show_memory(job->terms.gpu_memory_mib).text, room->node->name,
                  show_memory(terms_allowance_mib(&job->terms, room->node->gpu_memory_mib)).text);
}

const struct filter gpu_memory_filter = {"gpu_memory", in_use, opens_ms, say};
