/* Nodes: added by an administrator, described by their executors, and drained. */
#ifndef ALLOT_CORE_NODE_H
#define ALLOT_CORE_NODE_H

#include "core/apply.h"

/* Adds a copy of the stored members. */
struct node *node_insert(struct state *state, const struct node *record);
void nodes_close(struct state *state);

/* In service and healthy, so that it can be counted on for later. */
static inline bool node_is_sound(const struct node *node)
{
    return node->joined && !node->lost && !node->draining && !node->care.ailment.unfit &&
           !node->care.order_ms && !node->evicted_ms;
}

static inline bool node_takes_work(const struct node *node)
{
    return node_is_sound(node) && !node->maintenances;
}

/* These give NULL, with the reason. The second wants one that has joined and is not lost. */
struct node *node_lookup(const struct state *state, const char *name, struct error *error);
struct node *node_in_service(const struct state *state, int64_t id, struct error *error);

void node_touch(struct state *state, struct node *node);

/* Writes a ledger line about the node. The reason may be "". */
void node_record(struct call *call, const struct node *node, const char *event, const char *reason);

/* Takes back the room pinned on a node, and any promise of it. */
void node_withdraw(struct state *state, struct node *node);

/* The nodes, for a job: as many as it needs, all different, in its pool and taking work. */
bool nodes_check_for_job(struct state *state, const struct job *job, const int64_t *nodes,
                         size_t count, struct error *error);

bool node_add_check(const void *body, struct error *error);
bool node_add_apply(struct call *call, const void *body);
bool node_join_check(const void *body, struct error *error);
bool node_join_apply(struct call *call, const void *body);
bool node_drain_check(const void *body, struct error *error);
bool node_drain_apply(struct call *call, const void *body);
bool node_resume_apply(struct call *call, const void *body);

#endif
