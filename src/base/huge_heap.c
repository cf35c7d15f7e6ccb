#include "base/huge_heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ORDINARY_STEPS = 10000, STEP_BYTES = 64 << 20, USUAL_STEP_BYTES = 128 << 10 };

void huge_heap_step(struct huge_heap *heap)
{
    if (++heap->steps < ORDINARY_STEPS)
        return;
    char *end = sbrk(0);
    end -= (uintptr_t)end & (uintptr_t)(getpagesize() - 1);
    if (!heap->advised)
        mallopt(M_TOP_PAD, STEP_BYTES);
    else if (end > heap->advised)
        madvise(heap->advised, (size_t)(end - heap->advised), MADV_HUGEPAGE);
    heap->advised = end;
}

void huge_heap_end(const struct huge_heap *heap)
{
    if (heap->advised)
        mallopt(M_TOP_PAD, USUAL_STEP_BYTES);
}
