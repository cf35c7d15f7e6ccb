#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* To AddressSanitizer a block is one allocation, so it is told which parts have been handed out. */
#if defined(ALLOT_SANITIZE)
#include <sanitizer/asan_interface.h>
enum { GAP_BYTES = 1 };
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
enum { GAP_BYTES = 0 };
#endif

enum { BLOCK_BYTES = 32 * 1024, ALIGNMENT = alignof(max_align_t) };

struct arena_block {
    struct arena_block *next;
    size_t used, size;
    alignas(max_align_t) uint8_t data[];
};

void arena_close(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
}

void arena_reset(struct arena *arena)
{
    struct arena_block *kept = arena->blocks;
    if (!kept || kept->size != BLOCK_BYTES) {
        arena_close(arena);
        return;
    }
    arena->blocks = kept->next;
    arena_close(arena);
    kept->next = NULL;
    ASAN_POISON_MEMORY_REGION(kept->data, kept->used);
    kept->used = 0;
    arena->blocks = kept;
}

static void *take(struct arena *arena, size_t wanted)
{
    ALLOT_ASSERT(wanted < SIZE_MAX / 2);
    size_t size = (wanted + GAP_BYTES + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    struct arena_block *block = arena->blocks;
    if (!block || size > block->size - block->used) {
        size_t room = size > BLOCK_BYTES ? size : BLOCK_BYTES;
        block = must_resize(NULL, sizeof *block + room);
        *block = (struct arena_block){.next = arena->blocks, .size = room};
        arena->blocks = block;
        ASAN_POISON_MEMORY_REGION(block->data, room);
    }
    ASAN_UNPOISON_MEMORY_REGION(block->data + block->used, wanted);
    block->used += size;
    return block->data + block->used - size;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    return memset(take(arena, size), 0, size);
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    char *copy = take(arena, size + 1);
    if (size)
        memcpy(copy, data, size);
    copy[size] = 0;
    return copy;
}

char *arena_copy_text(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, text ? strlen(text) : 0);
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    ALLOT_ASSERT(size >= 0);
    char *text = take(arena, (size_t)size + 1);
    va_start(arguments, format);
    vsnprintf(text, (size_t)size + 1, format, arguments);
    va_end(arguments);
    return text;
}
