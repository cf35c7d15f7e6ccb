/* Nodes: added by an administrator, described by their executors, drained, and lost. */
#ifndef ALLOT_CORE_NODE_H
#define ALLOT_CORE_NODE_H

#include "core/apply.h"

/* Adds a copy of the stored members. */
struct node *node_insert(struct state *state, const struct node *record);
void nodes_close(struct state *state);

static inline bool node_takes_work(const struct node *node)
{
    return node->joined && !node->lost && !node->draining;
}

/* The nodes, for a job: as many as it needs, all different, in its pool and taking work. */
bool nodes_check_for_job(struct state *state, const struct job *job, const int64_t *nodes,
                         size_t count, struct error *error);

/* Whether joining would change nothing, so that it needs no log entry. */
bool node_has_joined_as(const struct node *node, const struct node_join *join);

bool node_add_check(const void *body, struct error *error);
bool node_add_apply(struct call *call, const void *body);
bool node_join_check(const void *body, struct error *error);
bool node_join_apply(struct call *call, const void *body);
bool node_drain_check(const void *body, struct error *error);
bool node_drain_apply(struct call *call, const void *body);
bool node_resume_apply(struct call *call, const void *body);
bool node_lost_apply(struct call *call, const void *body);

#endif
