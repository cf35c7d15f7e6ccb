/* Pools, and the GPU time that each has had to share out. */
#ifndef ALLOT_CORE_POOL_H
#define ALLOT_CORE_POOL_H

#include "core/apply.h"

#define DEFAULT_POOL "default"

/* Adds a copy of the stored members. */
struct pool *pool_insert(struct state *state, const struct pool *record);
void pools_close(struct state *state);

/* "" is the default pool. */
struct pool *pool_lookup(const struct state *state, const char *name, struct error *error);

/* Says that something changed which every pool's decisions depend on. */
void pools_revise(struct state *state);

/* Records the capacity so far; call before a node's GPUs are added or taken away. */
void pool_settle_capacity(struct state *state, struct pool *pool);

/* Counts a node in (sign 1) or out (-1), as it is now. */
void pool_count_node(struct pool *pool, const struct node *node, int64_t sign);

/* Its GPU time over the window. The time before its first node counts at today's size, so that a
 * young pool's standings mean what an old one's do. A pool that has had nothing counts as one GPU.
 */
int64_t pool_window_capacity(const struct pool *pool, int64_t now_ms);

/* The rate of its largest node. */
int64_t pool_largest_node(const struct pool *pool);

bool pool_set_check(const void *body, struct error *error);
bool pool_set_apply(struct call *call, const void *body);

#endif
