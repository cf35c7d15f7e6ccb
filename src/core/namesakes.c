#include "core/namesakes.h"

#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "base/hash.h"
#include "base/huge_heap.h"

/* Most jobs have a name of their own, for which uthash would take over 100 bytes and several cache
 * misses. So this is a table with linear probing, and the first job of a slot is its key. */
struct slot {
    struct job *jobs;
    uint32_t hash, count;
};

struct namesakes {
    size_t used, mask;
    /* Users choose the names. An address keeps them from choosing collisions. It differs between
     * replicas, so the order of the slots must never show. */
    uint64_t seed;
    struct slot slots[];
};

enum { SLOTS_MIN = 64 };

static uint32_t hash_of(const struct namesakes *table, const struct job *job)
{
    return hash_bytes(job->name, strlen(job->name), table->seed + (uint64_t)job->user);
}

/* The slot of the job's user and name, or the empty one that would be. */
static struct slot *find(struct namesakes *table, const struct job *job, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        struct slot *slot = &table->slots[at & table->mask];
        if (!slot->jobs || (slot->hash == hash && slot->jobs->user == job->user &&
                            strcmp(slot->jobs->name, job->name) == 0))
            return slot;
    }
}

static void resize(struct state *state, size_t slots)
{
    struct namesakes *old = state->namesakes;
    struct namesakes *table = huge_alloc(sizeof *table + slots * sizeof *table->slots);
    table->mask = slots - 1;
    table->seed = old ? old->seed : (uintptr_t)state;
    for (size_t i = 0; old && i <= old->mask; i++) {
        if (!old->slots[i].jobs)
            continue;
        size_t at = old->slots[i].hash;
        while (table->slots[at & table->mask].jobs)
            at++;
        table->slots[at & table->mask] = old->slots[i];
        table->used++;
    }
    free(old);
    state->namesakes = table;
}

void namesakes_expect(const struct state *state, const struct job *job)
{
    const struct namesakes *table = state->namesakes;
    if (table)
        __builtin_prefetch(&table->slots[hash_of(table, job) & table->mask]);
}

void namesakes_add(struct state *state, struct job *job)
{
    if (!state->namesakes)
        resize(state, SLOTS_MIN);
    else if (state->namesakes->used > state->namesakes->mask / 4 * 3)
        resize(state, 2 * (state->namesakes->mask + 1));
    uint32_t hash = hash_of(state->namesakes, job);
    struct slot *slot = find(state->namesakes, job, hash);
    state->namesakes->used += !slot->jobs;
    DL_APPEND2(slot->jobs, job, prev_namesake, next_namesake);
    slot->hash = hash;
    slot->count++;
}

/* Moves back each later slot whose search would otherwise stop at the hole. */
static void close_hole(struct namesakes *table, size_t hole)
{
    size_t mask = table->mask;
    for (size_t at = (hole + 1) & mask; table->slots[at].jobs; at = (at + 1) & mask)
        if (((at - table->slots[at].hash) & mask) >= ((at - hole) & mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    table->slots[hole] = (struct slot){0};
}

void namesakes_remove(struct state *state, struct job *job)
{
    struct namesakes *table = state->namesakes;
    struct slot *slot = find(table, job, hash_of(table, job));
    ALLOT_ASSERT(slot->jobs);
    DL_DELETE2(slot->jobs, job, prev_namesake, next_namesake);
    if (--slot->count)
        return;
    close_hole(table, (size_t)(slot - table->slots));
    if (--table->used < table->mask / 8 && table->mask >= SLOTS_MIN)
        resize(state, (table->mask + 1) / 2);
}

const struct job *namesakes_find(const struct state *state, const struct job *record, size_t *count)
{
    struct namesakes *table = state->namesakes;
    const struct slot *slot =
        table ? find(table, record, hash_of(table, record)) : &(struct slot){0};
    *count = slot->count;
    return slot->jobs;
}

void namesakes_close(struct state *state)
{
    free(state->namesakes);
    state->namesakes = NULL;
}
