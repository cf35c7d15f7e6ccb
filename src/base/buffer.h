/* Growing bytes. Zero is a valid empty buffer. */
#ifndef ALLOT_BASE_BUFFER_H
#define ALLOT_BASE_BUFFER_H

#include "base/common.h"

struct buffer {
    uint8_t *data;
    size_t size, capacity;
};

/* Frees the memory and leaves an empty buffer. To keep the memory, set `size` to 0. */
void buffer_close(struct buffer *buffer);

/* Returns room for at least `size` bytes past the end; add what you used to `buffer->size`. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t size) __attribute__((returns_nonnull));

void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_add_byte(struct buffer *buffer, uint8_t byte);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_int(struct buffer *buffer, int64_t number); /* In decimal. */
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* Removes the first `size` bytes. */
void buffer_consume(struct buffer *buffer, size_t size);

/* The contents with a NUL after them, valid until the buffer next changes. */
const char *buffer_text(struct buffer *buffer);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data, buffer->size};
}

#endif
