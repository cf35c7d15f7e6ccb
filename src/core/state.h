/* The replicated state. It changes only through core/apply.h, and reads no clock, file or random
 * number, so replicas that apply the same entries hold the same records. */
#ifndef ALLOT_CORE_STATE_H
#define ALLOT_CORE_STATE_H

#include "base/buffer.h"
#include "core/archive.h"
#include "core/job_table.h"
#include "core/model.h"
#include "core/timeline.h"

/* A live record that the current entry has changed. An account's `id` is its index. */
struct touched {
    enum record_kind kind;
    int64_t id;
};

/* A member whose executor should hear that it was assigned, told to stop, or released. */
struct summons {
    int64_t node, job, attempt, rank;
};

struct state {
    struct archive *archive;
    struct cluster cluster;
    VECTOR(struct pool *) pools; /* These three by id - 1. */
    VECTOR(struct identity *) identities;
    VECTOR(struct node *) nodes;
    VECTOR(struct budget *) budgets; /* By id. */
    VECTOR(struct account *) accounts;
    struct job_table jobs;             /* Those that have not ended. */
    VECTOR(struct booking *) bookings; /* In order of id. */

    struct identity *identity_names[IDENTITY_REPLICA]; /* By kind. */
    struct budget *budget_paths;
    struct account *user_accounts;
    struct queue *queues;
    struct form *forms;           /* core/form.h */
    VECTOR(uint32_t) spare_forms; /* Numbers that none has. */
    struct tags tags;             /* That outlines have. */
    struct namesakes *namesakes;
    VECTOR(struct budget *) limited;       /* Those with a limit, by id. */
    struct timeline beginnings, deadlines; /* Jobs, by --begin and by --start-by. */
    int64_t loans_due_ms;                  /* When the first loan ends; 0 if there is none. */
    int64_t bookings_due_ms; /* No booking changes with time before this; 0 if none will. */
    int64_t oustings;        /* Rises whenever a key ends, or an administrator ceases to be one. */

    /* Of the current entry, until state_begin starts the next. */
    VECTOR(struct touched) changes;
    VECTOR(struct summons) summonses;
    struct arena scratch;
    struct buffer ledger_line;
    VECTOR(struct account *) metered; /* Their demand may have changed. */
    bool tree_changed;                /* So may any account's weight or parent. */
};

/* Empty, until records are restored or COMMAND_CLUSTER_INIT is applied. The archive is borrowed. */
void state_init(struct state *state, struct archive *archive);
void state_close(struct state *state);

/* The schema of a kind of live record, or NULL. */
const struct schema *state_record_schema(int kind);

/* Takes a copy of one live record. Call for each, in key order. */
void state_restore(struct state *state, enum record_kind kind, const void *record);

/* An entry is state_begin, its commands, and state_commit, which writes what changed to the
 * archive. Time never goes back: an earlier stamp counts as the last one. */
void state_begin(struct state *state, int64_t time_ms);
void state_commit(struct state *state);

/* Notes a change to a live record, given its `changed` member. */
void state_touch(struct state *state, enum record_kind kind, int64_t id, bool *changed);

/* When time alone will next change the state, which takes an entry; or 0. */
int64_t state_due_ms(const struct state *state);

static inline bool state_is_founded(const struct state *state)
{
    return state->pools.count > 0;
}

/* These four take an id that is known to exist. */
static inline struct pool *state_pool(const struct state *state, int64_t id)
{
    return state->pools.items[id - 1];
}

static inline struct budget *state_budget(const struct state *state, int64_t id)
{
    return state->budgets.items[id];
}

static inline struct identity *state_identity(const struct state *state, int64_t id)
{
    return state->identities.items[id - 1];
}

static inline struct node *state_node(const struct state *state, int64_t id)
{
    return state->nodes.items[id - 1];
}

#endif
