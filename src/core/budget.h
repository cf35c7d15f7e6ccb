/* The budget tree. */
#ifndef ALLOT_CORE_BUDGET_H
#define ALLOT_CORE_BUDGET_H

#include "core/apply.h"

/* Adds a copy of the stored members. Its parent is there already. */
struct budget *budget_insert(struct state *state, const struct budget *record);
void budgets_close(struct state *state);

/* A budget that is not the root and has not been removed, or an error with the nearest name. */
struct budget *budget_lookup(const struct state *state, const char *path, struct error *error);

/* Its weight in a pool: 0 once it is removed. */
int64_t budget_weight(const struct budget *budget, int64_t pool);

bool budget_is_within(const struct budget *budget, const struct budget *ancestor);

bool budget_check_path(const char *path, struct error *error);

bool budget_set_check(const void *body, struct error *error);
bool budget_set_apply(struct call *call, const void *body);

#endif
