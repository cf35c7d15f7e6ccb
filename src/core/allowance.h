/* Setting a budget's guarantees and limits: docs/guarantees.md. Each is a rate. A guarantee is for
 * one pool; a limit is for one pool or, under EVERY_POOL, for all the GPU pools together. Where a
 * command names no pool, a guarantee is for the default pool and a limit for every pool. */
#ifndef ALLOT_CORE_ALLOWANCE_H
#define ALLOT_CORE_ALLOWANCE_H

#include "core/apply.h"

enum { EVERY_POOL = 0 };

bool allowances_check(const struct budget_weight *row, struct error *error);

/* Whether the row would change any. `pool` is the command's, or NULL. */
bool allowances_differ(const struct budget *budget, const struct pool *pool,
                       const struct budget_weight *row);

/* These two write a ledger line for each change. */
void allowances_set(struct call *call, struct budget *budget, const struct pool *pool,
                    const struct budget_weight *row);
void allowances_clear(struct call *call, struct budget *budget);

/* Brings state->limited up to date. */
void allowances_index(struct state *state);

/* Whether the user may turn one tree into the other: no guarantees come to exceed, or exceed by
 * more, the guarantee or the pool that they are part of, or a limit. `after` is from
 * core/rehearsal.h. */
bool allowances_check_change(const struct state *state, const struct state *after,
                             const struct identity *user, struct error *error);

/* The same for a budget_set or a budget_move that is about to be applied, which it rehearses. */
bool allowances_vet(struct call *call, enum command_type type, const void *body);

#endif
