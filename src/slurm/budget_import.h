/* Slurm's associations as budgets and users. docs/slurm-accounts.md gives the rules. */
#ifndef ALLOT_SLURM_BUDGET_IMPORT_H
#define ALLOT_SLURM_BUDGET_IMPORT_H

#include "base/arena.h"
#include "base/error.h"
#include "core/commands.h"

struct imported_user {
    const char *name;
    VECTOR(const char *) budgets;
    VECTOR(const char *) manages;
    const char *default_budget; /* Or NULL. */
    bool coordinates_root;
    const char *admin_level; /* Or NULL. */
};

/* Its text is in the arena. */
struct budget_import {
    VECTOR(struct budget_weight) budgets; /* Parents first. */
    VECTOR(struct imported_user) users;   /* By name. */
    VECTOR(const char *) notes;           /* What did not carry over exactly. */
};

/* With `merge_users`, an account that holds only users is one budget, which they all use. Zero the
 * result first, and close it whether or not this succeeds. */
bool budget_import_read(struct budget_import *import, const char *path, bool merge_users,
                        struct arena *arena, struct error *error);
void budget_import_close(struct budget_import *import);

#endif
