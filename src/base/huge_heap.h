/* For filling much of the heap at once, as a restart with a long queue does: malloc then takes its
 * memory in large steps, the kernel is asked for huge pages, and another thread has it clear them
 * before they are needed. Where the kernel offers neither, nothing changes. */
#ifndef ALLOT_BASE_HUGE_HEAP_H
#define ALLOT_BASE_HUGE_HEAP_H

#include "base/thread.h"

/* Zero at first. */
struct huge_heap {
    size_t steps;
    char *start, *end; /* What the heap last grew by. */
    struct thread clearing;
};

/* Call after each of many small allocations, on the main thread. The first thousands change
 * nothing. */
void huge_heap_step(struct huge_heap *heap);
void huge_heap_end(struct huge_heap *heap);

/* As must_alloc, for a table that is read at random: a large one gets huge pages. */
void *huge_alloc(size_t size);

#endif
