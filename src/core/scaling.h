/* Pools that rent nodes from a provider: their settings, and what follows from them. */
#ifndef ALLOT_CORE_SCALING_H
#define ALLOT_CORE_SCALING_H

#include "core/apply.h"

#define SHRINK_AFTER_DEFAULT_MS (10 * MINUTE_MS)
#define RENTAL_DEADLINE_DEFAULT_MS (15 * MINUTE_MS)
#define RENTAL_RETRY_DEFAULT_MS (30 * SECOND_MS)

static inline bool pool_scales(const struct pool *pool)
{
    return *pool->scaling.provider;
}

/* The pool that a decision names; NULL, with the reason, unless it scales. */
struct pool *scaling_pool(const struct call *call, int64_t id);

/* What the next node is expected to have. */
struct resources scaling_capacity(const struct pool *pool);

/* Fills in a node as the next would be once it had joined, for the rules about who may have one.
 * It borrows from the pool, and its id is 0. */
void scaling_imagine_node(const struct pool *pool, struct node *node);

/* Whether the node, were it empty, could hold a member. The constraint may be NULL. */
bool scaling_node_suits(const struct node *node, const struct terms *terms,
                        const struct constraint *constraint);

/* Notes a change to its settings or its supply. A job may wait in several pools, so that concerns
 * every pool that scales. */
void scaling_touch(struct state *state, struct pool *pool);

struct headcount {
    int64_t all;                     /* What the maximum bounds: every machine that may exist. */
    int64_t rented, coming, leaving; /* The first includes the others. */
};

struct headcount scaling_headcount(const struct pool *pool);

/* The most nodes that the pool could ever give a job together, when the nodes that have joined
 * could give it `present`. The constraint may be NULL. */
int64_t scaling_most_nodes(const struct pool *pool, const struct terms *terms,
                           const struct constraint *constraint, int64_t present);

/* For a refusal: adds what the pool could grow to, if anything. */
void scaling_describe(const struct pool *pool, const struct terms *terms, struct buffer *text);

static inline bool supply_is_backing_off(const struct supply *supply, int64_t now_ms)
{
    return now_ms < supply->retry_at_ms;
}

/* The wait after that many failures in a row. */
int64_t scaling_backoff_ms(const struct pool *pool, int64_t failures);

bool pool_scale_apply(struct call *call, const void *body);

#endif
