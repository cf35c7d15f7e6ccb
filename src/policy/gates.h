/* What may keep a job from starting at all, whatever room there is. A job that a gate holds back is
 * neither placed nor promised, and blocks nobody. One that has a promise has passed the gates
 * already. The core checks the same in core/admission.c. */
#ifndef ALLOT_POLICY_GATES_H
#define ALLOT_POLICY_GATES_H

#include "policy/pass.h"

struct gate {
    const char *cause; /* For `allot why`. */
    /* It counts this pass's decisions. It may look at the job's account and terms, which the rest
     * of its queue shares. */
    bool (*admits)(struct pass *pass, const struct job *job);
    /* Why it did not, as a clause in the pass's arena. */
    const char *(*explain)(struct pass *pass, const struct job *job);
    /* Optional: its turn has come, and others may have to give way for it to pass later. */
    void (*make_way)(struct pass *pass, const struct job *job);
};

/* The first that holds the job back, or NULL. */
const struct gate *gate_against(struct pass *pass, const struct job *job);

/* Whether none does, now that its turn has come. One that does may make way for it. */
bool gates_pass(struct pass *pass, const struct job *job);

#endif
