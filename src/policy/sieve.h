/* Nearly every queue of a large, full pool can get nothing in a given pass. The sieve tells which,
 * from what it has learnt of other users' jobs of the same form (core/form.h), so that the pass
 * need not offer each a place. It only saves time: a pass decides the same without it. */
#ifndef ALLOT_POLICY_SIEVE_H
#define ALLOT_POLICY_SIEVE_H

#include "core/queue.h"
#include "policy/pass.h"

/* What holds for all the waiting jobs of one outline, until the pass next decides something. */
struct shape {
    int64_t rate, protection;
    bool is_in_reach; /* Enough rooms could offer it GPUs, if all were stopped that may be. */
    bool is_gentle;   /* Or even without stopping allocated jobs, */
    bool is_free;     /* or any. */
    bool may_be_promised, may_be_kept, may_debug;

    /* The sieve's own. */
    size_t stamp;
    struct memory *memory;
};

/* And for those of one form. */
struct fit {
    enum { FILLER_UNKNOWN, FILLER_FITS, FILLER_FAILS } takes_free, displaces; /* policy/filler.h */

    /* The sieve's own. */
    size_t stamp;
    const struct chances *weighed; /* The last that it was held against, */
    bool has_chance;               /* and how that went. */
};

/* The lane must have a form. Ask for its shape first. */
struct shape *sieve_shape(struct pass *pass, const struct lane *lane);
struct fit *sieve_fit(struct pass *pass, const struct lane *lane);

/* Whether a user's queues are worth sifting. Until an offer has failed since the last decision, it
 * is quicker to make the next. */
bool sieve_applies(const struct pass *pass, const struct account *user);

/* Whether offering the user's allocated jobs a place could change the plan: by placement_try, and
 * by guarantees_place. */
bool sieve_admits(struct pass *pass, const struct account *user);
bool sieve_admits_owner(struct pass *pass, const struct account *user);

/* The least that must give way for an allocated job, as far as the sieve knows; REACH_COUNT if no
 * search could succeed. */
enum reach sieve_least_reach(struct pass *pass, const struct job *job);

/* Every search for the job has failed, up to this reach. */
void sieve_note_failure(struct pass *pass, const struct job *job, enum reach reach);

#endif
