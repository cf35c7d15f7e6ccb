/* What a node says, after a restore, of an attempt that it runs or has run. */
#ifndef ALLOT_CORE_CLAIM_H
#define ALLOT_CORE_CLAIM_H

#include "base/error.h"
#include "core/commands.h"

struct claim {
    struct report report;
    int64_t stop; /* The enum outcome that it was told to stop for. */
    /* From its assignment. `nodes` is 0 if the node no longer has that. */
    int64_t rank, nodes;
    const int64_t *devices;
    size_t n_devices;
    int64_t milli_gpus, milli_cpus, memory_mib;
    int64_t min_runtime_ms, grace_ms, time_limit_ms;
    const char *name, *budget, *user;
    /* The leader adds these. */
    int64_t node;   /* 0 for one that the cluster does not know. */
    bool missing;   /* The state has this member on the node, and the node said nothing of it. */
    bool runs_once; /* From its assignment too. */
};

struct census {
    const struct claim *claims;
    size_t n_claims;
};

/* All the claims on one attempt, by rank. */
struct reconcile {
    int64_t job, attempt;
    bool superseded; /* Some node has a later attempt of the job. */
    const struct claim *claims;
    size_t n_claims;
};

extern const struct schema claim_schema, census_schema, reconcile_schema;

bool claim_check(const struct claim *claim, struct error *error);

#endif
