#include "core/totals.h"

#include "core/tally.h"

const int64_t wait_class_ms[] = {SECOND_MS,     10 * SECOND_MS, MINUTE_MS,
                                 5 * MINUTE_MS, 15 * MINUTE_MS, HOUR_MS,
                                 4 * HOUR_MS,   8 * HOUR_MS,    DAY_MS};

static const struct field totals_fields[] = {
    FIELD(1, totals, preemptions),
    FIELD(2, totals, waited_ms),
    LIST(3, totals, waits),
};
static SCHEMA(totals);

struct totals totals_read(const struct state *state, int64_t pool, struct arena *arena)
{
    struct record_key key = record_key(RECORD_TOTALS, pool);
    struct totals stored;
    if (!state->archive->get(state->archive, &key, &totals_schema, &stored, arena))
        stored = (struct totals){0};
    struct totals totals = {stored.preemptions, stored.waited_ms,
                            ARENA_NEW(arena, int64_t, WAIT_CLASSES), WAIT_CLASSES};
    for (size_t i = 0; i < stored.n_waits && i < WAIT_CLASSES; i++)
        totals.waits[i] = stored.waits[i];
    return totals;
}

static void store(struct state *state, int64_t pool, const struct totals *totals)
{
    struct record_key key = record_key(RECORD_TOTALS, pool);
    state->archive->put(state->archive, &key, &totals_schema, totals);
}

void totals_add_wait(struct state *state, int64_t pool, int64_t wait_ms)
{
    struct totals totals = totals_read(state, pool, &state->scratch);
    size_t place = 0;
    while (place < COUNT_OF(wait_class_ms) && wait_ms > wait_class_ms[place])
        place++;
    totals.waits[place]++;
    totals.waited_ms = add_saturating(totals.waited_ms, wait_ms);
    store(state, pool, &totals);
}

void totals_add_preemption(struct state *state, int64_t pool)
{
    struct totals totals = totals_read(state, pool, &state->scratch);
    totals.preemptions++;
    store(state, pool, &totals);
}
