/* A job with several options: pools and sizes, of which it takes whichever starts first. Its own
 * pool and terms are always those of one of them: the one that it runs on or is promised, and
 * otherwise the one that its demand is counted for. In each other pool a proxy waits for it. */
#ifndef ALLOT_CORE_OPTIONS_H
#define ALLOT_CORE_OPTIONS_H

#include <string.h>

#include "core/apply.h"

enum { OPTIONS_MAX = 12 };

/* The job itself, given it or a proxy or view of it. */
static inline const struct job *job_principal(const struct job *job)
{
    return job->principal ? job->principal : job;
}

/* Whether a job has been stopped for its promise, so that it may take no other option. */
static inline bool job_is_committed(const struct job *job)
{
    return job->pledge && job->pledge->clearing;
}

static inline bool submit_has_options(const struct submit *submit)
{
    return submit->n_other_sizes || strchr(submit->pool, ',');
}

bool options_check(const struct submit *submit, struct error *error);

/* As submit_resolve, for a submission that has options. Each size is tried in each pool before the
 * next size. Those that could never run are left out, and it is refused if none is left. */
bool options_resolve(const struct state *state, const struct identity *user,
                     const struct submit *submit, struct job *job, struct arena *arena,
                     struct error *error);

/* What to tell the submitter of any that were left out, or NULL. */
const char *options_note(const struct state *state, const struct job *record, struct arena *arena);

/* Makes the submission ask for the job's pools, or its sizes, as they were asked for. */
void options_recall_pools(const struct job *job, struct submit *submit);
void options_recall_sizes(const struct job *job, struct submit *submit);

/* As "8 GPUs in east, 4 GPUs in west". */
const char *options_text(const struct state *state, const struct job *job, struct arena *arena);

/* Gives a live job that is out of the queue a copy of the record's. */
void options_replace(struct job *job, const struct job *record);

/* The job as it would be under one option, to be looked at: itself, or a copy that has no promise.
 * The copy has no account if the job has never waited in that pool. */
const struct job *option_view(const struct state *state, const struct job *job, int64_t option,
                              struct arena *arena);

/* The same for a decision about a job in the queue; NULL if it cannot take that option. */
const struct job *option_check(struct call *call, const struct job *job, int64_t option);

/* Moves a job that has no attempt to the option. It loses any promise that another had. */
void option_take(struct state *state, struct job *job, int64_t option);

/* Its pool and terms have been set from outside. It keeps its options if that is one of them. */
void options_adopt(struct job *job);

#endif
