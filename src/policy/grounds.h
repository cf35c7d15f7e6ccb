/* When one job may stop another. The contract is checked apart from these. */
#ifndef ALLOT_POLICY_GROUNDS_H
#define ALLOT_POLICY_GROUNDS_H

#include "policy/pass.h"

enum { NO_GROUND = -1 };

/* A side outranks another when its standing is at most this many tenths of the other's. */
enum { OUTRANK_TENTHS = 9 };

/* Standings drift all the time; following them more closely than this gains nothing. */
enum { DRIFT_MIN_MS = 100 };

/* What placing the job adds to its budgets' loads. */
static inline int64_t terms_protection(const struct terms *terms)
{
    return terms_rate(terms) * terms->min_runtime_ms;
}

/* The enum ground on which `job` may stop `victim`, to have this room, or NO_GROUND. */
typedef int ground_finder(struct pass *pass, const struct job *job, const struct room *room,
                          const struct job *victim);

/* The victim is unallocated, outranked, or on a node that is promised to the job. */
ground_finder ground_by_rank;

/* Whether the job outranks an allocated one, by standing or by its owner's priorities: the ground,
 * or NO_GROUND. */
int outranks(struct pass *pass, const struct job *job, const struct job *victim);

/* Whether ground_by_rank could accept any allocated job past its protection. Wakes the policy when
 * drifting standings could next change the answer. */
bool grounds_by_rank_exist(struct pass *pass, const struct job *job);

/* How long until the job's side would outrank its sibling `other`, at the rates at which they now
 * spend: 0 if it does, and -1 for never. `more_milli_gpus` is added to the other's rate. */
int64_t time_to_outrank_ms(struct pass *pass, const struct terms *terms, const struct account *side,
                           const struct account *other, int64_t more_milli_gpus);

/* The same the other way round: the most protection with which it would within that time. */
int64_t most_protection(struct pass *pass, const struct account *side, const struct account *other,
                        int64_t within_ms);

/* Wakes the policy when usage next leaves the window. */
void wake_when_window_slides(struct pass *pass);

/* Whether that would change nothing. */
bool wakes_when_window_slides(const struct pass *pass);

/* Whether its standing is below 1. */
bool is_under_served(struct pass *pass, const struct account *account);

#endif
