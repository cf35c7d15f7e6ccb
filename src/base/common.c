#include "base/common.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log_line.h"

_Noreturn void assertion_failed(const char *condition, const char *file, int line)
{
    char message[1024];
    snprintf(message, sizeof message, "internal error at %s:%d: expected %s", file, line,
             condition);
    log_crash(message);
    abort();
}

static void *checked(void *memory, size_t size)
{
    if (!memory) {
        char message[64];
        snprintf(message, sizeof message, "out of memory for %zu more bytes", size);
        log_crash(message);
        abort();
    }
    return memory;
}

void *must_alloc(size_t size)
{
    return checked(calloc(1, size ? size : 1), size);
}

void *must_resize(void *memory, size_t size)
{
    return checked(realloc(memory, size ? size : 1), size);
}

void *must_copy(const void *data, size_t size)
{
    void *copy = must_resize(NULL, size);
    if (size)
        memcpy(copy, data, size);
    return copy;
}

char *must_copy_text(const char *text)
{
    return text ? must_copy(text, strlen(text) + 1) : must_alloc(1);
}

char no_text[1];

void release_text(char *text)
{
    if (text != no_text)
        free(text);
}

void replace_text(char **text, const char *value)
{
    char *copy = must_copy_text(value);
    release_text(*text);
    *text = copy;
}

void *vector_grow(void *items, size_t needed, size_t *capacity, size_t item_size)
{
    if (items && needed <= *capacity)
        return items;
    size_t grown = needed < 4 ? 4 : needed + needed / 2;
    ALLOT_ASSERT(grown <= SIZE_MAX / item_size);
    char *larger = must_resize(items, grown * item_size);
    memset(larger + *capacity * item_size, 0, (grown - *capacity) * item_size);
    *capacity = grown;
    return larger;
}

struct bytes bytes_of_text(const char *text)
{
    return (struct bytes){(const uint8_t *)text, text ? strlen(text) : 0};
}

int bytes_compare(struct bytes a, struct bytes b)
{
    size_t shared = a.size < b.size ? a.size : b.size;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : COMPARE(a.size, b.size);
}
