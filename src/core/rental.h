/* The life of a rented node: ordered, serving, out of the cluster, and given back. Its record is
 * then used again, so a pool never has more of them than it once had nodes. */
#ifndef ALLOT_CORE_RENTAL_H
#define ALLOT_CORE_RENTAL_H

#include "core/apply.h"

/* Whether the job's work is a reason to bring a node, or to keep one. */
static inline bool rental_counts_job(const struct pool *pool, const struct job *job)
{
    return !pool->scaling.allocated_only || terms_allocated(&job->terms);
}

/* Whether it has no such job. */
bool rental_is_idle(const struct pool *pool, const struct node *node);

/* Whether it is being drained in order to be given back. */
bool rental_is_retiring(const struct node *node);

/* Why a serving node must stay whatever the demand, as a clause; or NULL. */
const char *rental_hindrance(const struct state *state, const struct node *node);

/* The rate that the pool could lose and still keep its guarantees; negative if it is short. */
int64_t rental_slack(const struct state *state, const struct pool *pool);

/* The most of that which goes with the node. */
int64_t rental_backing(const struct pool *pool, const struct node *node);

/* These five do nothing for a node that is not rented. */
bool rental_check_arrival(const struct state *state, const struct node *node,
                          const struct node_join *join, int64_t gpu_memory_mib,
                          struct error *error);
void rental_note_join(struct state *state, struct node *node);
void rental_note_use(struct state *state, const struct job *job); /* As its attempt ends. */
void rental_note_loss(const struct state *state, struct node *node);
void rental_note_removal(struct state *state, struct node *node);

/* How many nodes the cluster's own limits let it order; no fewer than any one order if many. */
int64_t rental_records_left(const struct state *state, const struct pool *pool);

/* For core/audit.h: whether its stage agrees with the rest of it. */
bool rental_is_sound(const struct state *state, const struct node *node);

bool rent_apply(struct call *call, const void *body);
bool rental_step_check(const void *body, struct error *error);
bool rental_step_apply(struct call *call, const void *body);

#endif
