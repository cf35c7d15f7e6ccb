#include "storage/changes.h"

#include <stdlib.h>
#include <string.h>

#include <xxhash.h>

#include "base/arena.h"

enum { SLOTS_MIN = 64, CHANGE_OVERHEAD_BYTES = 48 };

struct slot {
    uint32_t hash;
    uint32_t number; /* In `all`, from 1; or 0 if it is free. */
};

/* Finding is by hash. The order costs more to keep than all the rest, so it waits until someone
 * asks. */
struct changes {
    struct arena arena;
    size_t bytes;
    struct slot *slots; /* A power of two, and at most half full. */
    size_t n_slots;
    VECTOR(struct change *) all, sorted; /* The second lacks the latest. */
};

struct changes *changes_new(void)
{
    struct changes *changes = must_alloc(sizeof *changes);
    changes->n_slots = SLOTS_MIN;
    changes->slots = must_alloc(SLOTS_MIN * sizeof *changes->slots);
    return changes;
}

void changes_free(struct changes *changes)
{
    if (!changes)
        return;
    arena_close(&changes->arena);
    free(changes->slots);
    free(changes->all.items);
    free(changes->sorted.items);
    free(changes);
}

/* Users choose some keys. The seed, an address, keeps them from choosing collisions. */
static uint32_t hash_of(const struct changes *changes, struct bytes key)
{
    return (uint32_t)XXH3_64bits_withSeed(key.data, key.size, (uintptr_t)changes);
}

static struct change *change_in(const struct changes *changes, const struct slot *slot)
{
    return slot->number ? changes->all.items[slot->number - 1] : NULL;
}

/* The key's slot, or the free one where it belongs. */
static struct slot *slot_of(const struct changes *changes, struct bytes key, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        struct slot *slot = &changes->slots[at & (changes->n_slots - 1)];
        if (!slot->number ||
            (slot->hash == hash && bytes_compare(change_in(changes, slot)->key, key) == 0))
            return slot;
    }
}

static void grow(struct changes *changes)
{
    struct slot *old = changes->slots;
    size_t n_old = changes->n_slots;
    changes->n_slots *= 2;
    changes->slots = must_alloc(changes->n_slots * sizeof *old);
    for (size_t i = 0; i < n_old; i++)
        for (size_t at = old[i].hash; old[i].number; at++) {
            struct slot *slot = &changes->slots[at & (changes->n_slots - 1)];
            if (!slot->number) {
                *slot = old[i];
                break;
            }
        }
    free(old);
}

static struct bytes keep(struct changes *changes, struct bytes bytes)
{
    changes->bytes += bytes.size;
    return (struct bytes){arena_copy(&changes->arena, bytes.data, bytes.size), bytes.size};
}

void changes_set(struct changes *changes, struct bytes key, struct bytes value)
{
    if (changes->all.count >= changes->n_slots / 2)
        grow(changes);
    uint32_t hash = hash_of(changes, key);
    struct slot *slot = slot_of(changes, key, hash);
    if (!slot->number) {
        struct change *change = ARENA_NEW(&changes->arena, struct change, 1);
        change->key = keep(changes, key);
        changes->bytes += sizeof *change + CHANGE_OVERHEAD_BYTES;
        ALLOT_ASSERT(changes->all.count < INT32_MAX);
        VECTOR_PUSH(&changes->all, change);
        *slot = (struct slot){hash, (uint32_t)changes->all.count};
    }
    struct bytes *old = &change_in(changes, slot)->value;
    if (value.size > old->size) {
        *old = keep(changes, value);
        return;
    }
    if (value.size)
        memmove((uint8_t *)old->data, value.data, value.size);
    old->size = value.size;
}

const struct change *changes_find(const struct changes *changes, struct bytes key)
{
    return change_in(changes, slot_of(changes, key, hash_of(changes, key)));
}

static bool precedes(const struct change *a, const struct change *b)
{
    return bytes_compare(a->key, b->key) < 0;
}

/* How many of the sorted changes come before the key. */
static size_t rank_of(struct change *const *sorted, size_t count, struct bytes key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (bytes_compare(sorted[middle]->key, key) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Both parts are sorted, and neither is empty. It works from the end, and only as far as they
 * overlap. `spare` has room for the second. */
static void merge(struct change **items, size_t left, size_t right, struct change **spare)
{
    if (precedes(items[left - 1], items[left]))
        return;
    memcpy(spare, items + left, right * sizeof(void *));
    while (right) {
        if (left && precedes(spare[right - 1], items[left - 1])) {
            items[left + right - 1] = items[left - 1];
            left--;
        } else {
            items[left + right - 1] = spare[right - 1];
            right--;
        }
    }
}

static void merge_sort(struct change **items, size_t count, struct change **spare)
{
    if (count < 2)
        return;
    merge_sort(items, count / 2, spare);
    merge_sort(items + count / 2, count - count / 2, spare);
    merge(items, count / 2, count - count / 2, spare);
}

/* Keys that share their first byte mostly come in order, so once they are together there is little
 * left to merge. */
static void group_by_first_byte(struct change **items, size_t count, struct change **spare)
{
    size_t starts[UINT8_MAX + 2] = {0};
    for (size_t i = 0; i < count; i++)
        starts[items[i]->key.data[0] + 1]++;
    for (size_t byte = 1; byte < COUNT_OF(starts); byte++)
        starts[byte] += starts[byte - 1];
    for (size_t i = 0; i < count; i++)
        spare[starts[items[i]->key.data[0]]++] = items[i];
    memcpy(items, spare, count * sizeof(void *));
}

void changes_sort(struct changes *changes)
{
    size_t count = changes->all.count, before = changes->sorted.count, added = count - before;
    if (!added)
        return;
    for (size_t i = before; i < count; i++)
        VECTOR_PUSH(&changes->sorted, changes->all.items[i]);
    struct change **sorted = changes->sorted.items, **spare = must_alloc(added * sizeof(void *));
    group_by_first_byte(sorted + before, added, spare);
    merge_sort(sorted + before, added, spare);
    if (before)
        merge(sorted, before, added, spare);
    free(spare);
    for (size_t i = 0; i < count; i++)
        sorted[i]->next = i + 1 < count ? sorted[i + 1] : NULL;
}

const struct change *changes_from(const struct changes *changes, struct bytes key)
{
    ALLOT_ASSERT(changes->sorted.count == changes->all.count);
    size_t rank = rank_of(changes->sorted.items, changes->sorted.count, key);
    return rank < changes->sorted.count ? changes->sorted.items[rank] : NULL;
}

size_t changes_count(const struct changes *changes)
{
    return changes->all.count;
}

size_t changes_bytes(const struct changes *changes)
{
    return changes->bytes;
}
