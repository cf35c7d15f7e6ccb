/* A leader with its state machine and policy, whose proposals commit at once. Every rig starts as
 * the same small, busy cluster. */
#ifndef ALLOT_TESTS_FUZZ_RIG_H
#define ALLOT_TESTS_FUZZ_RIG_H

#include "server/leader.h"

/* Its identities, by id. */
enum { THE_LEADER, ROOT, ALICE, BOB, NODE_1, NODE_2, NODE_3, RIG_ACTORS };

struct step {
    int64_t actor;
    int64_t kind; /* Of message; 0 if the body is a whole log entry. */
    struct bytes body;
    const char *request_id;
    int64_t wait_ms;   /* Before it. */
    bool is_unchecked; /* A command goes straight into the log, as from a faulty leader. */
};

struct rig {
    struct machine machine;
    struct cluster_clock clock;
    struct leader_host host;
    struct leader *leader;
    struct session *sessions[RIG_ACTORS];
    VECTOR(struct bytes) log;
    size_t applied;
    int64_t now_ms;
    struct arena *arena;
};

/* The arena is borrowed until the rig is closed. */
void rig_open(struct rig *rig, struct arena *arena);

/* Takes any values, and runs until the leader has nothing more to propose. */
void rig_step(struct rig *rig, struct step step);

void rig_close(struct rig *rig);

/* A step with its body encoded in the arena. */
struct step step_of(int64_t actor, int64_t kind, const void *body, struct arena *arena);

/* Of the body of a kind of step; NULL if there is no such kind. */
const struct schema *step_body_schema(int64_t kind);

#endif
