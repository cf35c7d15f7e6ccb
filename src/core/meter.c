#include "core/meter.h"

#include <string.h>

#include "base/varint.h"
#include "core/pool.h"
#include "core/rate.h"
#include "core/totals.h"

enum { WAIT_CHUNK_BYTES = 320 };

static const struct field meter_fields[] = {
    FIELD(1, meter, since_ms), LIST(2, meter, levels),  LIST(3, meter, sums),
    FIELD(4, meter, weight),   FIELD(5, meter, parent),
};
SCHEMA(meter);

static const struct field weighing_fields[] = {
    FIELD(1, weighing, weight),
    FIELD(2, weighing, parent),
};
SCHEMA(weighing);

static const struct field wait_chunk_fields[] = {
    FIELD(1, wait_chunk, packed),
    FIELD(2, wait_chunk, full),
};
SCHEMA(wait_chunk);

static struct tally_name levels_of(int64_t pool, int64_t budget)
{
    return (struct tally_name){RECORD_LEVEL_DAY, pool, budget, 0};
}

static struct meter load(struct state *state, const struct account *account)
{
    struct record_key key = record_key2(RECORD_METER, account->pool, account->budget);
    struct meter meter;
    if (state->archive->get(state->archive, &key, &meter_schema, &meter, &state->scratch))
        return meter;
    return (struct meter){.levels = ARENA_NEW(&state->scratch, int64_t, LEVELS),
                          .sums = ARENA_NEW(&state->scratch, int64_t, LEVELS),
                          .n_levels = LEVELS,
                          .n_sums = LEVELS,
                          .parent = -1};
}

static void store(struct state *state, const struct account *account, const struct meter *meter)
{
    struct record_key key = record_key2(RECORD_METER, account->pool, account->budget);
    state->archive->put(state->archive, &key, &meter_schema, meter);
}

/* Moves the quarters that have passed into their days. */
static void close_quarters(struct state *state, struct tally_name name, struct meter *meter,
                           int64_t open_ms)
{
    int64_t sums[TALLY_SERIES] = {0};
    memcpy(sums, meter->sums, LEVELS * sizeof *sums);
    if (sums[WANTED_UNALLOCATED] || sums[WANTED_ALLOCATED])
        tally_add_at(state, name, meter->since_ms, sums);
    /* The bound is for a clock that jumped by centuries. */
    struct span span = {max_i64(meter->since_ms, open_ms - DURATION_MAX_MS), open_ms};
    for (int series = 0; series < LEVELS; series++) {
        tally_add(state, name, series, span, meter->levels[series]);
        meter->sums[series] = 0;
    }
    meter->since_ms = open_ms;
}

static void set_levels(struct state *state, const struct account *account,
                       const int64_t levels[LEVELS])
{
    int64_t now_ms = state->cluster.now_ms, open_ms = now_ms - now_ms % QUARTER_MS;
    struct meter meter = load(state, account);
    if (memcmp(meter.levels, levels, LEVELS * sizeof *levels) == 0)
        return;
    if (meter.since_ms < open_ms)
        close_quarters(state, levels_of(account->pool, account->budget), &meter, open_ms);
    for (int series = 0; series < LEVELS; series++) {
        meter.sums[series] = add_saturating(meter.sums[series], (__int128)meter.levels[series] *
                                                                    (now_ms - meter.since_ms));
        meter.levels[series] = levels[series];
    }
    meter.since_ms = now_ms;
    store(state, account, &meter);
}

void meter_count(struct state *state, const struct job *job, int64_t sign)
{
    if (!job->terms.booking)
        meter_count_demand(state, job->account->parent, terms_allocated(&job->terms),
                           sign * terms_rate(&job->terms));
}

void meter_count_demand(struct state *state, struct account *account, bool allocated, int64_t rate)
{
    account->wanted[allocated] += rate;
    if (!account->metered)
        VECTOR_PUSH(&state->metered, account);
    account->metered = true;
}

/* What the account remembers only saves reading the record, so a restart changes nothing. */
static void record_weight(struct state *state, struct account *account)
{
    struct weighing now = {account->weight, account->parent->budget};
    if (account->weighed && account->weighed_weight == now.weight &&
        account->weighed_parent == now.parent)
        return;
    account->weighed = true;
    account->weighed_weight = now.weight;
    account->weighed_parent = now.parent;
    struct meter meter = load(state, account);
    if (meter.weight == now.weight && meter.parent == now.parent)
        return;
    meter.weight = now.weight;
    meter.parent = now.parent;
    store(state, account, &meter);
    struct record_key key = record_key2(RECORD_WEIGHT, account->pool, state->cluster.now_ms);
    record_key_add_id(&key, account->budget);
    state->archive->put(state->archive, &key, &weighing_schema, &now);
}

void meters_begin(struct state *state)
{
    for (size_t i = 0; i < state->metered.count; i++)
        state->metered.items[i]->metered = false;
    state->metered.count = 0;
    state->tree_changed = false;
}

void meters_commit(struct state *state)
{
    if (!state_keeps_tallies(state))
        return;
    for (size_t i = 0; i < state->metered.count; i++) {
        const struct account *account = state->metered.items[i];
        set_levels(state, account,
                   (int64_t[]){account->wanted[0], account->wanted[1],
                               account->waiting[0] + account->waiting[1]});
    }
    for (size_t i = 0; i < state->changes.count; i++) {
        if (state->changes.items[i].kind != RECORD_POOL)
            continue;
        const struct pool *pool = state_pool(state, state->changes.items[i].id);
        set_levels(state, pool->root, (int64_t[LEVELS]){[CAPACITY] = pool->rate});
    }
    for (size_t i = 0; state->tree_changed && i < state->accounts.count; i++) {
        struct account *account = state->accounts.items[i];
        if (account->budget && !account->user)
            record_weight(state, account);
    }
}

bool wait_chunk_next(struct bytes *packed, struct wait_sample *sample)
{
    if (!packed->size)
        return false;
    int64_t label = varint_read(packed);
    *sample = (struct wait_sample){label / 2, varint_read(packed), label % 2};
    return true;
}

static void add_wait(struct state *state, const struct job *job, struct wait_sample sample)
{
    struct archive *archive = state->archive;
    struct tally_name name = {RECORD_WAITS, job->pool, job->budget, 0};
    struct record_key key = tally_key(name, job->ready_ms / DAY_MS);
    struct wait_chunk chunk;
    if (!archive->get(archive, &key, &wait_chunk_schema, &chunk, &state->scratch))
        chunk = (struct wait_chunk){0};
    uint8_t packed[WAIT_CHUNK_BYTES + 2 * VARINT_BYTES_MAX], *end = packed + chunk.packed.size;
    ALLOT_ASSERT(chunk.packed.size < WAIT_CHUNK_BYTES);
    if (chunk.packed.size)
        memcpy(packed, chunk.packed.data, chunk.packed.size);
    end = varint_write(varint_write(end, 2 * sample.quarter + sample.debug), sample.wait_ms);
    chunk.packed = (struct bytes){packed, (size_t)(end - packed)};
    if (chunk.packed.size >= WAIT_CHUNK_BYTES) {
        name.user = ++chunk.full;
        struct record_key full = tally_key(name, job->ready_ms / DAY_MS);
        archive->put(archive, &full, &wait_chunk_schema, &(struct wait_chunk){chunk.packed, 0});
        chunk.packed.size = 0;
    }
    archive->put(archive, &key, &wait_chunk_schema, &chunk);
}

void meter_note_start(struct state *state, struct job *job)
{
    if (job->first_start_ms)
        return;
    job->first_start_ms = job->attempt->start_ms;
    if (!terms_allocated(&job->terms) || job->terms.booking || !state_keeps_tallies(state))
        return;
    bool debug = job->terms.min_runtime_ms <= DEBUG_MIN_RUNTIME_MAX_MS &&
                 terms_rate(&job->terms) <= pool_largest_node(state_pool(state, job->pool));
    int64_t wait_ms = max_i64(job->first_start_ms - job->ready_ms, 0);
    add_wait(state, job, (struct wait_sample){job->ready_ms % DAY_MS / QUARTER_MS, wait_ms, debug});
    totals_add_wait(state, job->pool, wait_ms);
}

void meter_note_preemption(struct state *state, const struct job *job)
{
    if (!state_keeps_tallies(state))
        return;
    tally_add_at(state, levels_of(job->pool, job->budget), state->cluster.now_ms,
                 (int64_t[TALLY_SERIES]){[PREEMPTIONS] = 1});
    totals_add_preemption(state, job->pool);
}
