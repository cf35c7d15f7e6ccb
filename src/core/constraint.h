/* What a job asks of its nodes' labels. It holds when an attempt is launched: one that is running
 * stays where it is if the labels change. */
#ifndef ALLOT_CORE_CONSTRAINT_H
#define ALLOT_CORE_CONSTRAINT_H

#include "core/admission.h"
#include "core/labels.h"

/* NULL if it has none. */
static inline const struct constraint *job_constraint(const struct job *job)
{
    return job->terms.constraint ? job->constraint : NULL;
}

/* The key whose value all its nodes must share, or NULL. */
static inline const char *job_within(const struct job *job)
{
    return job->terms.constraint && *job->constraint->within ? job->constraint->within : NULL;
}

bool constraint_check(const struct submit *submit, struct error *error);

/* Gives a new job's record the submission's constraint, if it has one. */
void constraint_resolve(const struct submit *submit, struct job *job, struct arena *arena);

/* Gives a live job a copy of the record's. */
void constraint_replace(struct job *job, const struct job *record);

/* Adds the job's, as the result of an update, to the open ledger line. */
void constraint_record(struct state *state, const struct job *job);

/* Whether the node has every label that is required, and lies in some domain if one is asked for.
 */
bool constraint_admits_node(const struct constraint *constraint, const struct node *node);

typedef bool node_test(const struct node *node, const void *context);

/* Whether it could ever hold a member with these `terms`. */
node_test node_suits_terms;

/* Of the job's unit, the pool with the most nodes that meet its constraint together, or NULL. */
const struct pool *constraint_best_pool(const struct state *state, const struct job *job);

/* The most nodes of the pool that pass the test and could be had together. Nodes that are lost or
 * drained count, since they may come back. */
int64_t constraint_most_nodes(const struct constraint *constraint, const struct pool *pool,
                              node_test *test, const void *context);

/* The same, but it may stop once it has counted `enough`. */
int64_t constraint_count_nodes(const struct constraint *constraint, const struct pool *pool,
                               node_test *test, const void *context, int64_t enough);

/* As "with gpu=h100 in one rack". */
void constraint_describe(const struct constraint *constraint, struct buffer *text);

/* Refuses a job that would fit the pool but for its constraint. Always false. */
bool constraint_refuse(const struct constraint *constraint, const struct pool *pool, bool any_pool,
                       const struct terms *terms, struct error *error);

admission_rule constraints_admit;

/* Whether the nodes that are promised to the job, or pinned for it, meet its constraint. */
bool constraint_is_kept(const struct state *state, const struct job *job);

/* After a change of the node's labels, takes back any promise of it and any room pinned on it that
 * no longer suits its job, and says so in the receipt. */
void constraints_review(struct call *call, const struct node *node);

#endif
