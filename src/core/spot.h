/* Nodes that their provider may take away. One that is interruptible takes only unallocated work,
 * since it cannot keep the contract. An eviction is a loss that is known beforehand: the node's
 * jobs have their notice at once, and it takes no work until it has been lost and is back, or is
 * resumed. */
#ifndef ALLOT_CORE_SPOT_H
#define ALLOT_CORE_SPOT_H

#include "core/admission.h"
#include "core/apply.h"

#define EVICTION_NOTICE_MAX_MS DAY_MS

struct node_mark {
    const char *name;
    bool interruptible;
};

struct node_evict {
    const char *name;
    int64_t in_ms;
    bool force; /* An administrator's word, for protected jobs on a node that is not interruptible.
                 */
    const char *reason;
};

extern const struct schema node_mark_schema, node_evict_schema;

bool node_mark_apply(struct call *call, const void *body);
bool node_evict_check(const void *body, struct error *error);
bool node_evict_apply(struct call *call, const void *body);

admission_rule spot_admits;

/* How long the jobs on an evicted node may still run, at least 1; or 0 if it is not evicted. */
int64_t spot_kill_in_ms(const struct node *node, int64_t now_ms);

#endif
