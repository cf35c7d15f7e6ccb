#include "storage/changes.h"

#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/dice.h"

enum { LEVELS = 12 }; /* Each has a quarter of the changes of the one below. */

struct changes {
    struct arena arena;
    struct dice dice;
    size_t bytes;
    int levels;
    struct change *first[LEVELS];
};

struct changes *changes_new(void)
{
    return must_alloc(sizeof(struct changes));
}

void changes_free(struct changes *changes)
{
    if (changes)
        arena_close(&changes->arena);
    free(changes);
}

static void *allocate(struct changes *changes, size_t size)
{
    changes->bytes += size;
    return arena_alloc(&changes->arena, size);
}

static void set_value(struct changes *changes, struct change *change, struct bytes value)
{
    bool fits = value.size <= change->value.size;
    uint8_t *room = fits ? (uint8_t *)change->value.data : allocate(changes, value.size);
    if (value.size)
        memmove(room, value.data, value.size);
    change->value = (struct bytes){room, value.size};
}

void changes_set(struct changes *changes, struct bytes key, struct bytes value)
{
    struct change **links[LEVELS], **next = changes->first;
    for (int level = LEVELS - 1; level >= 0; level--) {
        while (next[level] && bytes_compare(next[level]->key, key) < 0)
            next = next[level]->next;
        links[level] = &next[level];
    }
    if (next[0] && bytes_compare(next[0]->key, key) == 0) {
        set_value(changes, next[0], value);
        return;
    }

    int levels = 1;
    for (uint64_t bits = dice_roll(&changes->dice); levels < LEVELS && !(bits & 3); bits >>= 2)
        levels++;
    size_t head_size = sizeof(struct change) + (size_t)levels * sizeof(void *);
    struct change *change = allocate(changes, head_size + key.size);
    change->key = (struct bytes){memcpy((char *)change + head_size, key.data, key.size), key.size};
    set_value(changes, change, value);
    for (int level = 0; level < levels; level++) {
        change->next[level] = *links[level];
        *links[level] = change;
    }
    if (levels > changes->levels)
        changes->levels = levels;
}

const struct change *changes_from(const struct changes *changes, struct bytes key)
{
    struct change *const *next = changes->first;
    for (int level = changes->levels - 1; level >= 0; level--)
        while (next[level] && bytes_compare(next[level]->key, key) < 0)
            next = next[level]->next;
    return next[0];
}

const struct change *changes_find(const struct changes *changes, struct bytes key)
{
    const struct change *change = changes_from(changes, key);
    return change && bytes_compare(change->key, key) == 0 ? change : NULL;
}

size_t changes_bytes(const struct changes *changes)
{
    return changes->bytes;
}
