/* Nodes that go: lost to silence, given up by a person, or removed.
 *
 * A job with `wait_if_lost` must never run twice at once. On one node, its attempt stays live while
 * the node is lost. A gang's attempt ends, so as not to hold its other nodes, and the job is parked
 * until each lost node has said that its stray is gone. */
#ifndef ALLOT_CORE_LOSS_H
#define ALLOT_CORE_LOSS_H

#include "core/apply.h"

/* The node has no strays, so the gangs that it kept parked need wait for it no longer. */
void loss_release_jobs(struct state *state, struct node *node);

/* A node that the job cannot go on without word from, or NULL. */
const struct node *loss_awaited_node(const struct state *state, const struct job *job);

/* How many jobs wait for word from the node. */
int64_t loss_waiting_jobs(const struct state *state, const struct node *node);

/* Removes a node on which nothing runs, and ends its key. Writes no ledger line. */
void node_expel(struct state *state, struct node *node);

bool node_lost_apply(struct call *call, const void *body);
bool node_give_up_check(const void *body, struct error *error);
bool node_give_up_apply(struct call *call, const void *body);
bool node_remove_check(const void *body, struct error *error);
bool node_remove_apply(struct call *call, const void *body);

#endif
