#include "server/clock.h"

#include <stdlib.h>

#include "core/vocabulary.h"

enum {
    READING_KEPT_MS = 10000,
    AGREEMENT_MS = 2000, /* Clocks this close agree. */
    JUMP_MIN_MS = 100,   /* Less than this is made up by slewing. */
    SLEW_PERIOD_MS = 200 /* A millisecond is gained or lost in each: half of one per cent. */
};

void clock_hear(struct cluster_clock *clock, int64_t replica, int64_t wall_ms, int64_t mono_ms)
{
    struct reading *slot = &clock->readings[replica ? 1 : 0];
    for (size_t i = 2; replica && i < REPLICAS_MAX && slot->replica != replica; i++)
        if (clock->readings[i].replica == replica || clock->readings[i].at_ms < slot->at_ms)
            slot = &clock->readings[i];
    *slot =
        (struct reading){replica, min_i64(max_i64(wall_ms, 1), CLUSTER_TIME_MAX_MS / 2), mono_ms};
}

static int64_t reads_now(const struct reading *reading, int64_t mono_ms)
{
    return reading->wall_ms + mono_ms - reading->at_ms;
}

static size_t gather(const struct cluster_clock *clock, int64_t mono_ms, int64_t *times)
{
    size_t count = 0;
    for (size_t i = 0; i < REPLICAS_MAX; i++)
        if (clock->readings[i].wall_ms && mono_ms - clock->readings[i].at_ms <= READING_KEPT_MS)
            times[count++] = reads_now(&clock->readings[i], mono_ms);
    return count;
}

bool clock_has_majority(const struct cluster_clock *clock, int64_t mono_ms)
{
    int64_t times[REPLICAS_MAX];
    return gather(clock, mono_ms, times) > clock->replicas / 2;
}

static int latest_first(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)b, *(const int64_t *)a);
}

/* The latest time that a majority of clocks, all close together, have reached; or 0. */
static int64_t agreed_ms(const struct cluster_clock *clock, int64_t mono_ms)
{
    int64_t times[REPLICAS_MAX];
    size_t count = gather(clock, mono_ms, times), others = clock->replicas / 2;
    qsort(times, count, sizeof *times, latest_first);
    for (size_t i = others; i < count; i++)
        if (times[i - others] - times[i] <= AGREEMENT_MS)
            return times[i];
    return 0;
}

void clock_follow(struct cluster_clock *clock, int64_t time_ms, int64_t mono_ms)
{
    clock->time_ms = time_ms;
    clock->at_ms = clock->slewed_at_ms = mono_ms;
}

int64_t clock_now(struct cluster_clock *clock, int64_t mono_ms)
{
    int64_t agreed = agreed_ms(clock, mono_ms);
    int64_t target_ms = agreed ? agreed : reads_now(&clock->readings[0], mono_ms);
    if (!clock->time_ms)
        clock_follow(clock, target_ms, mono_ms);
    int64_t now_ms = clock->time_ms + mono_ms - clock->at_ms;
    int64_t slew_ms = (mono_ms - clock->slewed_at_ms) / SLEW_PERIOD_MS;
    clock->slewed_at_ms += slew_ms * SLEW_PERIOD_MS;
    if (agreed && agreed - now_ms >= JUMP_MIN_MS)
        now_ms = agreed;
    else
        now_ms += max_i64(min_i64(target_ms - now_ms, slew_ms), -slew_ms);
    clock->time_ms = max_i64(clock->time_ms, now_ms);
    clock->at_ms = mono_ms;
    return clock->time_ms;
}
