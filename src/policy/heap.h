/* A binary heap of pointers, with the least first. It lives, and grows, in an arena. */
#ifndef ALLOT_POLICY_HEAP_H
#define ALLOT_POLICY_HEAP_H

#include "base/arena.h"

struct heap {
    bool (*before)(const void *a, const void *b);
    size_t count, capacity;
    void **items;
    struct arena *arena;
};

struct heap *heap_new(struct arena *arena, size_t capacity,
                      bool (*before)(const void *a, const void *b));
void heap_push(struct heap *heap, void *item);
void heap_pop(struct heap *heap);

/* Puts the first item in its place after its key has risen. */
void heap_sink(struct heap *heap);

#endif
