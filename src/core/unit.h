/* Whether a pool counts GPUs or cores, and which nodes it can then have. */
#ifndef ALLOT_CORE_UNIT_H
#define ALLOT_CORE_UNIT_H

#include "core/state.h"

/* Whether the pool, which is NULL if it is new, can take the command's unit and shell runtime. */
bool unit_check(const struct state *state, const struct pool *pool, const struct pool_set *set,
                struct error *error);
void unit_change(struct state *state, struct pool *pool, int64_t unit);

/* Whether the node can have this capacity in its pool. */
bool unit_check_node(const struct pool *pool, const struct node *node, struct resources capacity,
                     struct error *error);

#endif
