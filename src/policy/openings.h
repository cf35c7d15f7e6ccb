/* The rooms that a job might have, found far more cheaply than by a search. They err only towards
 * too many, so a job that has too few need not be searched for. Each holds until the pass next
 * decides something. */
#ifndef ALLOT_POLICY_OPENINGS_H
#define ALLOT_POLICY_OPENINGS_H

#include "policy/pass.h"

struct opening {
    struct resources capacity, most; /* The second is what could be freed there. */
    int64_t rooms;                   /* How many are like this. */
};

/* Rooms that could offer the GPUs, and that no filter keeps the job out of. So they are the same
 * for all jobs of one outline (core/form.h) that have the same rivals and guarantees. */
struct openings {
    struct opening *items;
    size_t count;
    int64_t rooms;
    bool is_partial;
};

/* Without stopping allocated jobs. With `may_stop`, they are partial if this job has enough. */
struct openings openings_gentle(struct pass *pass, const struct job *job, bool may_stop);

/* By stopping those that it outranks. Some may be among the gentle ones too. */
struct openings openings_by_rank(struct pass *pass, const struct job *job);

/* Whether it has enough if every job is stopped that is neither protected nor shielded. */
bool openings_exist(struct pass *pass, const struct job *job);

/* How many also have the CPUs and memory for these terms; enough, if they are partial. */
int64_t openings_fitting(struct openings openings, const struct terms *terms);

#endif
