/* One schedule's whole cluster. Everything in it follows from the seed: there is one source of
 * random numbers, and time is a counter. docs/deterministic-simulation.md says what is checked. */
#ifndef ALLOT_DST_WORLD_H
#define ALLOT_DST_WORLD_H

#include "base/dice.h"
#include "tests/dst/ability.h"
#include "tests/dst/client.h"
#include "tests/dst/executor.h"
#include "tests/dst/history.h"
#include "tests/dst/host.h"
#include "tests/dst/network.h"
#include "tests/dst/operator.h"

enum { USERS = 3, EXECUTORS_MAX = 4 };

/* How much happened, so that a run in which nothing did cannot pass for evidence. */
enum count {
    COUNT_FAULTS,
    COUNT_ELECTIONS,
    COUNT_COPIES,
    COUNT_ENTRIES,
    COUNT_WRITES,
    COUNT_RETRIES,
    COUNT_READS,
    COUNT_JOBS,
    COUNT_LAUNCHES,
    COUNT_PREEMPTIONS,
    COUNT_LOSSES,
    COUNT_JOINS,
    COUNT_REMOVALS,
    COUNT_WIPES,
    COUNTS
};

struct world {
    uint64_t seed;
    bool is_traced;
    struct dice dice;
    int64_t now_ms; /* True time, which nothing under test can read. */
    bool is_calm;   /* The faults have ended. */

    struct replica_options options;
    struct replica_member members[HOSTS_MAX];
    int64_t node_gpus;
    int64_t pause_ms_max; /* Between a client's requests. */
    bool has_large_jobs;  /* So that a copy of the records comes in several parts. */

    struct network_model network;
    struct host hosts[HOSTS_MAX];
    struct executor executors[EXECUTORS_MAX];
    size_t n_hosts, n_executors;
    struct client administrator, onlooker, users[USERS];
    struct operations operations;
    struct history history;
    void *memories[ABILITIES_MAX]; /* Of the abilities that take part. */
    struct books *books;           /* The provider's, once a pool scales. */

    int64_t counts[COUNTS];
    uint64_t fingerprint; /* Of everything that was delivered, and when. */
    struct arena arena;   /* Lasts for the schedule. */
    struct arena scratch; /* Lasts for a millisecond. */
};

/* A monotonic clock that runs at its own rate. */
static inline int64_t drifted_ms(const struct world *world, struct drift drift)
{
    return drift.origin_ms + world->now_ms * drift.per_mille / THOUSAND;
}

static inline int64_t roll(struct world *world, int64_t low, int64_t high)
{
    return dice_between(&world->dice, low, high);
}

static inline bool chance(struct world *world, int64_t percent)
{
    return percent && dice_chance(&world->dice, (int)percent);
}

static inline size_t pick(struct world *world, size_t count)
{
    return dice_roll(&world->dice) % count;
}

struct drift drift_choose(struct world *world);

/* Prints a line if the schedule is being traced. */
void trace(const struct world *world, const char *format, ...) PRINTF_LIKE(2);

/* Says what went wrong and aborts, as a failed assertion does. */
_Noreturn void anomaly(const char *format, ...) PRINTF_LIKE(1);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : anomaly(__VA_ARGS__))

#endif
