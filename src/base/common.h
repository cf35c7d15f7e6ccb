/* What every file needs: assertions, allocation and a borrowed run of bytes. */
#ifndef ALLOT_BASE_COMMON_H
#define ALLOT_BASE_COMMON_H

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

/* For our own bugs, never for input. Stays on in release builds. */
#define ALLOT_ASSERT(condition)                                                                    \
    ((condition) ? (void)0 : assertion_failed(#condition, __FILE__, __LINE__))
_Noreturn void assertion_failed(const char *condition, const char *file, int line);

/* These end the process when memory runs out, so they never return NULL. Release with free(). */
void *must_alloc(size_t size) __attribute__((malloc, returns_nonnull)); /* Zeroed. */
void *must_resize(void *memory, size_t size) __attribute__((returns_nonnull));
void *must_copy(const void *data, size_t size) __attribute__((malloc, returns_nonnull));
char *must_copy_text(const char *text) __attribute__((malloc, returns_nonnull)); /* NULL is "". */

/* Empty text that takes no memory. Text that may be this must never meet free or realloc. */
extern char no_text[1];
void release_text(char *text);

/* Releases `*text`, and puts a copy of `value` in its place. */
void replace_text(char **text, const char *value);

/* A growing array, zero when empty. Release with free(vector.items). */
#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type */                              \
        size_t count, capacity;                                                                    \
    }
#define VECTOR_PUSH(vector, ...)                                                                   \
    do {                                                                                           \
        (vector)->items = vector_grow((vector)->items, (vector)->count + 1, &(vector)->capacity,   \
                                      sizeof(__typeof__(*(vector)->items)));                       \
        (vector)->items[(vector)->count] = (__VA_ARGS__);                                          \
        (vector)->count++;                                                                         \
    } while (0)
/* Makes room for `needed` items. The new room is zeroed. */
void *vector_grow(void *items, size_t needed, size_t *capacity, size_t item_size)
    __attribute__((returns_nonnull));

/* Borrowed bytes. `data` may be NULL when `size` is 0. */
struct bytes {
    const uint8_t *data;
    size_t size;
};

struct bytes bytes_of_text(const char *text);
/* Orders as memcmp does, with a prefix before what it starts. */
int bytes_compare(struct bytes a, struct bytes b);

static inline int64_t min_i64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* The earlier of two times, where 0 is never. */
static inline int64_t earlier_ms(int64_t a, int64_t b)
{
    return a && b ? min_i64(a, b) : a + b;
}

static inline int64_t max_i64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
static inline int64_t divide_up(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

/* -1, 0 or 1, for any two numbers of one type. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
