/* One pass over a pool: the state as it will be once the decisions made so far are applied. All its
 * memory is in the plan's arena. */
#ifndef ALLOT_POLICY_PASS_H
#define ALLOT_POLICY_PASS_H

#include "policy/policy.h"
#include "policy/rooms.h"

/* A pass stops here, and the next one goes on. It bounds a log entry and the time that a pass
 * takes. */
enum { PLAN_DECISIONS_MAX = 1024 };

/* It also stops at the first placement by which it has spent enough effort, which takes a few
 * milliseconds, and anywhere once it has spent the most. It cannot stop without a decision, since
 * no pass would follow. */
enum {
    EFFORT_GLANCE = 1, /* At what the pass holds of a room. */
    EFFORT_ROOM = 8,   /* A look at the jobs there. */
    LANES_PER_EFFORT = 6,
    PASS_EFFORT_ENOUGH = 16000,
    PASS_EFFORT_MAX = 24000,
};

/* An account, with this pass's placements added. */
struct tally {
    const struct account *account;
    int64_t load; /* The top of its standing. */
    int64_t unallocated, debug;
    int64_t turn;
    /* Rates that this pass has placed or promised, the allocated part of that, and told to stop. */
    int64_t added, added_firm, stopped;
    int64_t added_rounding; /* As `firm_rounding` in struct holdings. */

    /* Of a top-level budget. */
    bool promised;                /* It has its one promise. */
    const struct job *unpromised; /* The first job to ask for that, if it found too few nodes. */
    const struct job *newly_promised;

    /* What the parts of the policy remember. */
    struct heap *heap;        /* The order: what is left to try below it. */
    struct blocked *blocked;  /* The placement: a user's jobs that can stop nobody. */
    const struct job *judged; /* The grounds: the last job weighed against this user's, */
    int64_t judged_turn;      /* when, */
    bool outranked;           /* and whether it won. */
    bool is_under_served;     /* And that, */
    size_t served_stamp;      /* as of this. */
    struct crowd *crowd;      /* The limits: who could make way under a budget's. */
    const struct job *waiter; /* And the one job of a user's that has asked them to. */
    struct ladder *ladder;    /* These three: policy/rivals.h. */
    struct rivals *rivals;
    struct footholds *footholds;
};

struct pass {
    const struct state *state;
    const struct pool *pool;
    int64_t now_ms;
    int64_t slide_ms; /* When to look again for usage that has left the window. */
    struct plan *plan;
    struct arena *arena;
    struct rooms rooms;
    struct tally **tallies; /* By account index, with one spare; made on first use. */
    int64_t turn;
    size_t promises;
    const struct job *kept[POOL_PROMISES_MAX]; /* Promised jobs that have been placed. */
    size_t n_kept;
    int64_t fillers, fillers_sought; /* The debug lane's own. */
    struct hopeless **hopeless;      /* The consolidation's own. */
    struct search *search;           /* The preemption's own. */
    struct survey *survey;     /* The demand's own. It sees to a job's options and gates itself. */
    struct sieve *sieve;       /* The sieve's own. */
    struct gains *gains;       /* The openings' own. */
    struct tenancy *tenancies; /* The claims' own. */
    uint64_t *unshielded;      /* The rivals' own, */
    size_t unshielded_stamp;   /* as of this. */
    size_t failed;             /* The stamp of the last offer that found no place. */
    int64_t effort;
};

/* The nodes for a job, and who must leave them. */
struct site {
    struct room **rooms; /* By rank. */
    struct victim *victims;
    size_t n_victims;
    int64_t room_by_ms;
};

/* Empties the plan. */
void pass_init(struct pass *pass, struct plan *plan, const struct state *state,
               const struct pool *pool, const struct outlook *outlook);

/* Applies every rule. */
void pass_run(struct pass *pass);

struct tally *pass_tally(struct pass *pass, const struct account *account);

static inline bool pass_is_full(const struct pass *pass)
{
    return pass->plan->decisions.count >= PLAN_DECISIONS_MAX || pass->plan->is_cut_short;
}

/* Rises with each decision, and is never 0. */
static inline size_t pass_stamp(const struct pass *pass)
{
    return pass->plan->decisions.count + 1;
}

void pass_wake_at(struct pass *pass, int64_t at_ms);

/* Whether the contract lets the job be stopped now. If only time stands in the way, wakes then. */
bool pass_may_stop(struct pass *pass, const struct job *job);

/* Whether this pass has placed a promised job ahead of its turn. */
bool pass_has_kept(const struct pass *pass, const struct job *job);

/* Counts a job that is placed or promised, unless it had a promise, in `added`. */
void pass_count_added(struct pass *pass, const struct job *job);

/* Counts the job in its accounts' tallies, as placed. */
void pass_count(struct pass *pass, const struct job *job, bool debug);

/* Decides to place the job. The victims have been taken from their rooms already. */
void pass_place(struct pass *pass, const struct job *job, const struct site *site);

/* Decides to stop a job, and takes it from its rooms. */
void pass_stop(struct pass *pass, const struct job *job, enum outcome outcome, int64_t for_job);

/* The ids of these rooms' nodes. */
const int64_t *pass_node_ids(struct pass *pass, struct room *const *rooms, int64_t count);

#endif
