/* One seeded history of the property test. Each file trial_NAME.c here defines the part trial_NAME,
 * which the build finds: one ability's random moves, and its invariant. */
#ifndef ALLOT_TESTS_CORE_TRIAL_H
#define ALLOT_TESTS_CORE_TRIAL_H

#include "base/dice.h"
#include "tests/unit/core/lab.h"

enum { TRIAL_LEAVES = 6, TRIAL_PARTS_MAX = 16 };

struct vow {
    int64_t promised_ms; /* It must start by then. */
    bool owed_a_start;   /* A job was stopped for it. */
    int64_t stops;       /* Under a limit or for its promise, since it last started. */
};

struct trial {
    struct lab lab;
    struct dice dice;
    int64_t nodes, users[3];
    struct mirror *mirror;
    VECTOR(struct vow) vows; /* By job id - 1. */
    int64_t promises, preemptions;
    /* No node is lost or drained, and no leader errs: promises are watched, and every job must end.
     */
    bool is_calm;
    void *memories[TRIAL_PARTS_MAX]; /* Of the parts that take part. */
};

/* Every hook is optional, and is given the part's own zeroed memory. */
struct trial_part {
    size_t memory_size;
    void (*join)(struct trial *trial, void *memory, struct node_join *join);
    void (*set_up)(struct trial *trial, void *memory); /* Nodes, budgets and users exist. */
    void (*submit)(struct trial *trial, void *memory, struct submit *submit);
    void (*move)(struct trial *trial, void *memory);
    void (*check)(struct trial *trial, void *memory); /* After every entry. */
    /* Before a calm trial waits for its jobs to end: undoes whatever would keep them waiting. */
    void (*wind_down)(struct trial *trial, void *memory);
    void (*close)(struct trial *trial, void *memory);
};

extern const char *const trial_leaves[TRIAL_LEAVES];

static inline int64_t roll(struct trial *trial, int64_t low, int64_t high)
{
    return dice_between(&trial->dice, low, high);
}

static inline bool chance(struct trial *trial, int percent)
{
    return dice_chance(&trial->dice, percent);
}

#define PICK(trial, array) ((array)[roll((trial), 0, COUNT_OF(array) - 1)])

/* Draws the parts that take part: often all, and mostly many. Call it before trial_set_up. */
void trial_draw_parts(struct trial *trial);
void trial_set_up(struct trial *trial, int64_t most_nodes);
void trial_close(struct trial *trial);

/* The first is a move of one part, and the others are for them all. */
void trial_move(struct trial *trial);
void trial_check(struct trial *trial);
void trial_wind_down(struct trial *trial);

struct submit random_submission(struct trial *trial);
struct behaviour random_behaviour(struct trial *trial);
void submit_one(struct trial *trial);

/* A recent id, or now and then one that no job has. */
int64_t some_job(struct trial *trial);

/* A part clears the vow of a job whose promise it has rightly ended. */
struct vow *vow_of(struct trial *trial, int64_t job);

#endif
