/* What a job runs, which lives only in the archive: one record for a job, or for a whole array.
 *
 * A script is a blob. An environment is a blob and the edits to make to it, since one person's jobs
 * mostly differ in a few variables or none. The blob is the last that their user stored, if that is
 * close enough. */
#ifndef ALLOT_CORE_RECIPE_H
#define ALLOT_CORE_RECIPE_H

#include "core/state.h"

/* Keep this many of the blob's bytes, add these, and skip this many. What is left is kept. */
struct edit {
    int64_t keep;
    struct bytes add;
    int64_t skip;
};

/* RECORD_RECIPE. A digest is zero for none. */
struct recipe {
    struct launch launch;
    struct digest script, environment;
    const struct edit *edits;
    size_t n_edits;
};

extern const struct schema recipe_schema;

/* For the `count` jobs that a submission makes, of which the record is the first. */
void recipe_store(struct state *state, const struct job *record, const struct submit *submit,
                  int64_t count);

/* Call when the job expires. */
void recipe_release(struct state *state, const struct job *job);

/* Of a job that has not expired. Bytes are borrowed, as from the archive. */
struct recipe recipe_read(const struct state *state, const struct job *job, struct arena *arena);

/* Exactly as it was submitted. */
struct bytes recipe_environment(const struct state *state, const struct recipe *recipe,
                                struct arena *arena);

/* For the audit: false if the archive has the job's record without its blobs. */
bool recipe_is_whole(const struct state *state, const struct job *job, struct arena *arena);

#endif
