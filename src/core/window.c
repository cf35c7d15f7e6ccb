#include "core/window.h"

#include <stdlib.h>

#define BUCKET_MAX (INT64_MAX / 512)

static const struct field window_fields[] = {
    FIELD(1, window, newest),
    FIELD(2, window, total),
    LIST(3, window, buckets),
};
SCHEMA(window);

void window_close(struct window *window)
{
    free(window->buckets);
    *window = (struct window){0};
}

static int64_t bucket_ms(int64_t window_ms)
{
    return divide_up(window_ms, WINDOW_BUCKETS);
}

static int64_t oldest_kept(int64_t newest)
{
    return max_i64(newest - WINDOW_BUCKETS + 1, 0);
}

static void slide_to(struct window *window, int64_t newest)
{
    if (!window->buckets) {
        window->buckets = must_alloc(WINDOW_BUCKETS * sizeof *window->buckets);
        window->n_buckets = WINDOW_BUCKETS;
    }
    for (int64_t n = max_i64(window->newest + 1, oldest_kept(newest)); n <= newest; n++) {
        window->total -= window->buckets[n % WINDOW_BUCKETS];
        window->buckets[n % WINDOW_BUCKETS] = 0;
    }
    window->newest = max_i64(window->newest, newest);
}

static void add_to_bucket(struct window *window, int64_t number, __int128 amount)
{
    int64_t *bucket = &window->buckets[number % WINDOW_BUCKETS];
    int64_t added = amount < BUCKET_MAX - *bucket ? (int64_t)amount : BUCKET_MAX - *bucket;
    *bucket += added;
    window->total += added;
}

/* Adds `amount` for each `per_ms` of the span. */
static void spread(struct window *window, int64_t width_ms, struct span span, int64_t amount,
                   int64_t per_ms)
{
    int64_t from_ms = max_i64(span.from_ms, oldest_kept(window->newest) * width_ms);
    while (from_ms < span.to_ms) {
        int64_t number = min_i64(from_ms / width_ms, window->newest);
        int64_t to_ms =
            number == window->newest ? span.to_ms : min_i64((number + 1) * width_ms, span.to_ms);
        add_to_bucket(window, number, (__int128)amount * (to_ms - from_ms) / per_ms);
        from_ms = to_ms;
    }
}

void window_charge(struct window *window, int64_t window_ms, int64_t now_ms, struct span span,
                   int64_t milli_gpus)
{
    slide_to(window, now_ms / bucket_ms(window_ms));
    spread(window, bucket_ms(window_ms), span, milli_gpus, 1);
}

int64_t window_used(const struct window *window, int64_t window_ms, int64_t now_ms)
{
    if (!window->total)
        return 0;
    int64_t newest = now_ms / bucket_ms(window_ms), used = window->total;
    if (newest - window->newest >= WINDOW_BUCKETS)
        return 0;
    for (int64_t n = window->newest + 1; n <= newest; n++)
        used -= window->buckets[n % WINDOW_BUCKETS];
    return used;
}

void window_prefetch(const struct window *window)
{
    if (window->total)
        __builtin_prefetch(&window->buckets[(window->newest + 1) % WINDOW_BUCKETS]);
}

int64_t window_next_slide_ms(int64_t window_ms, int64_t now_ms)
{
    return (now_ms / bucket_ms(window_ms) + 1) * bucket_ms(window_ms);
}

void window_add(struct window *window, const struct window *other)
{
    if (!other->buckets)
        return;
    slide_to(window, other->newest);
    for (int64_t n = oldest_kept(window->newest); n <= other->newest; n++)
        add_to_bucket(window, n, other->buckets[n % WINDOW_BUCKETS]);
}

void window_take(struct window *window, struct window *credit)
{
    slide_to(window, credit->newest);
    credit->total = 0;
    for (size_t i = 0; i < credit->n_buckets; i++) {
        credit->buckets[i] = min_i64(credit->buckets[i], window->buckets[i]);
        credit->total += credit->buckets[i];
        window->buckets[i] -= credit->buckets[i];
    }
    window->total -= credit->total;
}

void window_resize(struct window *window, int64_t old_ms, int64_t new_ms, int64_t now_ms)
{
    if (!window->buckets)
        return;
    struct window resized = {0};
    int64_t width_ms = bucket_ms(old_ms);
    slide_to(&resized, now_ms / bucket_ms(new_ms));
    for (int64_t n = oldest_kept(now_ms / width_ms); n <= window->newest; n++) {
        struct span span = {n * width_ms, min_i64((n + 1) * width_ms, now_ms + 1)};
        spread(&resized, bucket_ms(new_ms), span, window->buckets[n % WINDOW_BUCKETS],
               span.to_ms - span.from_ms);
    }
    window_close(window);
    *window = resized;
}
