#include "policy/heap.h"

#include <string.h>

struct heap *heap_new(struct arena *arena, size_t capacity,
                      bool (*before)(const void *a, const void *b))
{
    struct heap *heap = ARENA_NEW(arena, struct heap, 1);
    *heap = (struct heap){before, 0, capacity, ARENA_NEW(arena, void *, capacity), arena};
    return heap;
}

void heap_push(struct heap *heap, void *item)
{
    if (heap->count == heap->capacity) {
        heap->capacity = 2 * heap->capacity + 4;
        heap->items = memcpy(ARENA_NEW(heap->arena, void *, heap->capacity), heap->items,
                             heap->count * sizeof(void *));
    }
    size_t at = heap->count++;
    for (; at && heap->before(item, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = item;
}

void heap_sink(struct heap *heap)
{
    void *item = heap->items[0];
    size_t at = 0;
    for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        if (child + 1 < heap->count && heap->before(heap->items[child + 1], heap->items[child]))
            child++;
        if (!heap->before(heap->items[child], item))
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = item;
}

void heap_pop(struct heap *heap)
{
    heap->items[0] = heap->items[--heap->count];
    heap_sink(heap);
}
