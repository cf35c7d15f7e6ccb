#include "server/pulse.h"

#include <stdlib.h>

#include "core/booked_job.h"

void pulse_close(struct pulse *pulse)
{
    for (size_t i = 0; i < pulse->rings.count; i++)
        free(pulse->rings.items[i]);
    free(pulse->rings.items);
    *pulse = (struct pulse){0};
}

static struct pulse_sample sample_of(const struct pool *pool)
{
    const struct account *root = pool->root;
    return (struct pulse_sample){pool->rate, root->holdings.allocated, root->holdings.unallocated,
                                 jobs_queued(pool, root)};
}

int64_t pulse_first(const struct pulse *pulse, const struct state *state)
{
    return pulse->next ? pulse->first : divide_up(state->cluster.now_ms, PULSE_STEP_MS);
}

void pulse_advance(struct pulse *pulse, const struct state *state, int64_t time_ms)
{
    int64_t next = divide_up(time_ms, PULSE_STEP_MS);
    if (next <= pulse->next || !state_is_founded(state))
        return;
    pulse->first = max_i64(pulse_first(pulse, state), next - PULSE_SAMPLES);
    while (pulse->rings.count < state->pools.count)
        VECTOR_PUSH(&pulse->rings, must_alloc(PULSE_SAMPLES * sizeof(struct pulse_sample)));
    for (size_t i = 0; i < state->pools.count; i++) {
        struct pulse_sample sample = sample_of(state->pools.items[i]);
        for (int64_t number = max_i64(pulse->next, pulse->first); number < next; number++)
            pulse->rings.items[i][number % PULSE_SAMPLES] = sample;
    }
    pulse->next = max_i64(next, pulse->first);
}

struct pulse_sample pulse_at(const struct pulse *pulse, const struct pool *pool, int64_t number)
{
    if (number >= pulse->next)
        return sample_of(pool);
    return (size_t)pool->id <= pulse->rings.count
               ? pulse->rings.items[pool->id - 1][number % PULSE_SAMPLES]
               : (struct pulse_sample){0};
}
