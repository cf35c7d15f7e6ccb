/* For filling much of the heap at once, as a restart with a long queue does: malloc then takes its
 * memory in large steps, and the kernel is asked for huge pages. That saves a fault for every
 * 4 KiB, and most misses of the TLB. Where it has none to give, nothing changes. */
#ifndef ALLOT_BASE_HUGE_HEAP_H
#define ALLOT_BASE_HUGE_HEAP_H

#include "base/common.h"

/* Zero at first. */
struct huge_heap {
    size_t steps;
    char *advised; /* The end of the heap, when it was last looked at. */
};

/* Call after each of many small allocations, on the main thread. The first thousands change
 * nothing. */
void huge_heap_step(struct huge_heap *heap);
void huge_heap_end(const struct huge_heap *heap);

#endif
