/* The queries about users, and the dry run of a change to the budgets. As in views.h, a view's
 * members are its JSON fields. */
#ifndef ALLOT_WIRE_ROLE_VIEWS_H
#define ALLOT_WIRE_ROLE_VIEWS_H

#include "core/commands.h"

struct users_query {
    const char *name; /* "" is everyone whom the asker may see. */
    bool self;
    int64_t after; /* The last page's `next`. */
};

struct user_view {
    const char *name;
    const char **roles;
    size_t n_roles;
    const char **budgets; /* That they are a member of. */
    size_t n_budgets;
    const char **manages;
    size_t n_manages;
    const char *unix_user;
    bool revoked;
    bool key_pending;        /* A second key has been issued, and not yet used. */
    const char *key_seen_by; /* The manager who added them. */
    int64_t jobs;            /* That have not ended. */
    struct user_limits limits;
};

/* In the order that they were added. */
struct users_page {
    const struct user_view *users;
    size_t n_users;
    int64_t next;              /* 0 after the last page. */
    struct user_limits limits; /* Of a user who has none of their own. */
};

struct rehearsal_query {
    int64_t type; /* An enum command_type that core/rehearsal.h takes. */
    struct bytes body;
};

/* One budget in one pool. A weight is -1, and a path "", where the budget does not exist. */
struct share_change {
    const char *pool, *budget, *budget_before;
    int64_t weight_before, weight;
    double share_before, share;
    double gpu_hours_a_week_before, gpu_hours_a_week; /* At the pool's present size. */
    int64_t milli_guarantee_before, milli_guarantee, milli_limit_before,
        milli_limit;                                    /* In force; -1 is none. */
    double core_hours_a_week_before, core_hours_a_week; /* In a CPU pool. */
};

struct rehearsal_view {
    const struct share_change *changes; /* Sorted by pool, and then by path. */
    size_t n_changes;
    int64_t left_out; /* Further changes, in pools that did not fit in the answer. */
};

extern const struct schema users_query_schema, user_view_schema, users_page_schema,
    rehearsal_query_schema, share_change_schema, rehearsal_view_schema;

#endif
