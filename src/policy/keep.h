/* Keeps what is idle of the guarantees loose (core/guarantee.h), and in a shape that their owners
 * can use: each as whole nodes, and its remainder on one more. No particular nodes are set aside. A
 * job may be protected on any room that leaves those pieces as well provided for as they were. */
#ifndef ALLOT_POLICY_KEEP_H
#define ALLOT_POLICY_KEEP_H

#include "policy/filters.h"
#include "policy/pass.h"

extern const struct filter guarantee_filter;

void keep_init(struct pass *pass);

/* What the filter asks of the jobs that follow. */
enum keep_mode {
    KEEP_ALL,
    KEEP_OTHERS,  /* An owner may spoil the shape of its own guarantee. */
    KEEP_NOTHING, /* For a promise, whose rooms keep_spares weighs instead. */
};

/* In a pool without guarantees, these three do nothing and say yes. */
void keep_choose(struct pass *pass, enum keep_mode mode);

/* Takes from a set of rooms, all at once, most of those that the filter would bar to the job. */
void keep_narrow(struct pass *pass, const struct job *job, uint64_t *set);

/* Whether the room can be promised to the job, as well as all those that this has agreed to since
 * keep_choose. Ask about those that come free soonest first. */
bool keep_spares(struct pass *pass, const struct job *job, const struct room *room);

#endif
