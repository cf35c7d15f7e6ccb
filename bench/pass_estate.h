/* A large pool, its budgets, its users and their jobs, made by applying commands to the real state
 * machine. The same settings give the same estate. */
#ifndef ALLOT_BENCH_PASS_ESTATE_H
#define ALLOT_BENCH_PASS_ESTATE_H

#include "base/dice.h"
#include "core/apply.h"

enum feature {
    FEATURE_GUARANTEES = 1 << 0,
    FEATURE_LIMITS = 1 << 1,
    FEATURE_LABELS = 1 << 2,
    FEATURE_SHARING = 1 << 3,
    FEATURE_BOOKINGS = 1 << 4,
    FEATURE_CHECKS = 1 << 5, /* Each pass is held to one that takes no shortcuts. */
};

struct estate {
    int64_t nodes, budgets, features;

    struct state state;
    struct archive archive;
    struct dice dice;
    int64_t first_user, first_node; /* Identities. */
    VECTOR(int64_t) work_ms;        /* What each job has left to do, by id - 1. */
};

/* Takes the first three members. It leaves an entry open. */
void estate_open(struct estate *estate);
void estate_close(struct estate *estate);

/* A refusal is fatal. */
int64_t estate_apply(struct estate *estate, int64_t actor, enum command_type type,
                     const void *body);

void estate_submit(struct estate *estate);

/* Books some nodes, and submits jobs to run on them. */
void estate_book(struct estate *estate, int64_t in_ms, int64_t for_ms);

#endif
