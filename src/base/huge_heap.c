#include "base/huge_heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ORDINARY_STEPS = 10000, STEP_BYTES = 64 << 20, USUAL_STEP_BYTES = 128 << 10 };
enum { HUGE_PAGE_BYTES = 2 << 20 };

static char *page_of(char *address)
{
    return address - ((uintptr_t)address & (uintptr_t)(getpagesize() - 1));
}

/* A page at a time, since the kernel holds up the heap's growth meanwhile. */
static void *clear_ahead(void *context)
{
    const struct huge_heap *heap = context;
    for (char *at = heap->start; heap->end - at >= HUGE_PAGE_BYTES; at += HUGE_PAGE_BYTES)
        madvise(at, HUGE_PAGE_BYTES, MADV_POPULATE_WRITE);
    return NULL;
}

void huge_heap_step(struct huge_heap *heap)
{
    if (++heap->steps < ORDINARY_STEPS)
        return;
    if (!heap->end) {
        mallopt(M_TOP_PAD, STEP_BYTES);
        heap->end = page_of(sbrk(0));
    }
    char *end = sbrk(0);
    if (end - heap->end < HUGE_PAGE_BYTES)
        return;
    struct error ignored;
    thread_join(&heap->clearing);
    heap->start = heap->end;
    heap->end = page_of(end);
    madvise(heap->start, (size_t)(heap->end - heap->start), MADV_HUGEPAGE);
    thread_start(&heap->clearing, "allot-heap", clear_ahead, heap, &ignored);
}

void huge_heap_end(struct huge_heap *heap)
{
    if (!heap->end)
        return;
    thread_join(&heap->clearing);
    mallopt(M_TOP_PAD, USUAL_STEP_BYTES);
    malloc_trim(0);
}

void *huge_alloc(size_t size)
{
    char *memory = must_alloc(size);
    if (size >= (size_t)2 * HUGE_PAGE_BYTES)
        madvise(page_of(memory), size, MADV_HUGEPAGE);
    return memory;
}
