#include "core/state.h"

#include <stdlib.h>

#include "core/account.h"
#include "core/booking.h"
#include "core/budget.h"
#include "core/history.h"
#include "core/identity.h"
#include "core/job.h"
#include "core/meter.h"
#include "core/node.h"
#include "core/pool.h"
#include "core/queue.h"
#include "core/request.h"
#include "core/timetable.h"

enum { EXPIRIES_PER_ENTRY = 256 };

void state_init(struct state *state, struct archive *archive)
{
    *state = (struct state){.archive = archive};
    budget_insert(state, &(struct budget){.weight = WEIGHT_ONE});
}

void state_close(struct state *state)
{
    queues_close(state);
    jobs_close(state);
    bookings_close(state);
    nodes_close(state);
    identities_close(state);
    accounts_close(state);
    budgets_close(state);
    pools_close(state);
    free(state->changes.items);
    free(state->summonses.items);
    free(state->metered.items);
    free(state->limited.items);
    free(state->beginnings.entries.items);
    free(state->deadlines.entries.items);
    arena_close(&state->scratch);
    buffer_close(&state->ledger_line);
    *state = (struct state){0};
}

const struct schema *state_record_schema(int kind)
{
    static const struct schema *const schemas[] = {
        [RECORD_CLUSTER] = &cluster_schema, [RECORD_POOL] = &pool_schema,
        [RECORD_BUDGET] = &budget_schema,   [RECORD_IDENTITY] = &identity_schema,
        [RECORD_NODE] = &node_schema,       [RECORD_ACCOUNT] = &account_schema,
        [RECORD_JOB] = &job_schema,         [RECORD_BOOKING] = &booking_schema,
    };
    return kind >= 0 && (size_t)kind < COUNT_OF(schemas) ? schemas[kind] : NULL;
}

void state_restore(struct state *state, enum record_kind kind, const void *record)
{
    switch (kind) {
    case RECORD_CLUSTER:
        state->cluster = *(const struct cluster *)record;
        break;
    case RECORD_POOL:
        pool_insert(state, record);
        break;
    case RECORD_BUDGET:
        budget_insert(state, record);
        break;
    case RECORD_IDENTITY:
        identity_insert(state, record);
        break;
    case RECORD_NODE:
        node_insert(state, record);
        break;
    case RECORD_ACCOUNT:
        account_restore(state, record);
        break;
    case RECORD_BOOKING:
        booking_insert(state, record);
        break;
    default:
        ALLOT_ASSERT(kind == RECORD_JOB);
        job_insert(state, record);
    }
}

void state_touch(struct state *state, enum record_kind kind, int64_t id, bool *changed)
{
    if (!*changed)
        VECTOR_PUSH(&state->changes, (struct touched){kind, id});
    *changed = true;
}

int64_t state_due_ms(const struct state *state)
{
    return earlier_ms(earlier_ms(state->loans_due_ms, state->bookings_due_ms),
                      timeline_first_ms(&state->beginnings));
}

void state_begin(struct state *state, int64_t time_ms)
{
    state->changes.count = 0;
    state->summonses.count = 0;
    meters_begin(state);
    arena_reset(&state->scratch);
    state->cluster.now_ms = max_i64(state->cluster.now_ms, time_ms);
    history_expire(state, EXPIRIES_PER_ENTRY);
    requests_sweep(state);
    if (state->loans_due_ms && state->loans_due_ms <= state->cluster.now_ms)
        budget_tree_changed(state);
    timetable_advance(state);
    if (state->bookings_due_ms && state->bookings_due_ms <= state->cluster.now_ms)
        bookings_settle(state);
}

/* Returns the record, or NULL for a job or a booking that has gone, and marks it unchanged. */
static const void *take_change(struct state *state, struct touched change, struct record_key *key)
{
    *key = record_key(change.kind, change.id);
    switch (change.kind) {
    case RECORD_POOL:
        state_pool(state, change.id)->changed = false;
        return state_pool(state, change.id);
    case RECORD_BUDGET:
        state_budget(state, change.id)->changed = false;
        return state_budget(state, change.id);
    case RECORD_IDENTITY:
        state_identity(state, change.id)->changed = false;
        return state_identity(state, change.id);
    case RECORD_NODE:
        state_node(state, change.id)->changed = false;
        return state_node(state, change.id);
    case RECORD_ACCOUNT: {
        struct account *account = state->accounts.items[change.id];
        *key = record_key2(RECORD_ACCOUNT, account->pool, account->budget);
        record_key_add_id(key, account->user);
        account->changed = false;
        return account;
    }
    case RECORD_BOOKING: {
        struct booking *booking = booking_find(state, change.id);
        if (booking)
            booking->changed = false;
        return booking;
    }
    default: {
        struct job *job = job_table_get(&state->jobs, change.id);
        if (job)
            job->changed = false;
        return job;
    }
    }
}

void state_commit(struct state *state)
{
    struct archive *archive = state->archive;
    struct record_key key = record_key(RECORD_CLUSTER, 0);
    meters_commit(state);
    archive->put(archive, &key, &cluster_schema, &state->cluster);
    for (size_t i = 0; i < state->changes.count; i++) {
        struct touched change = state->changes.items[i];
        const void *record = take_change(state, change, &key);
        if (record)
            archive->put(archive, &key, state_record_schema((int)change.kind), record);
        else
            archive->remove(archive, &key);
    }
}
