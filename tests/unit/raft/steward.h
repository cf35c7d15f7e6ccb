/* A world under load, whose leader is steered to what an operator wants. All times are the
 * simulated clock's. */
#ifndef ALLOT_TESTS_STEWARD_H
#define ALLOT_TESTS_STEWARD_H

#include "tests/unit/unit.h"

#include "tests/unit/raft/world.h"

extern struct world world; /* Each test program defines it. */

/* What the operator wants of each id. As with the seats, one only ever moves forwards. */
extern enum wish { UNUSED, WANTED, UNWANTED } wishes[REPLICAS_MAX + 1];
extern const char *leader_site;
extern int64_t wishes_revision;

void begin(int64_t founders, uint64_t seed);
struct world_node *begin_healthy(int64_t founders, uint64_t seed);
void wish(int64_t id, enum wish wish);
void start_all(void);
void run(int64_t duration_ms, int load_percent);
void heal(void);

#define RUN_UNTIL(within_ms, condition)                                                            \
    for (int64_t end_ms = world.now_ms + (within_ms); !(condition); run(1, 5))                     \
        if (world.now_ms > end_ms)                                                                 \
    fail_msg("seed %" PRIu64 ": never %s", world.seed, #condition)

#endif
