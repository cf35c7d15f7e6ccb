/* What is said about restores, rotations of the secret, upgrades and backups. */
#ifndef ALLOT_WIRE_UPKEEP_H
#define ALLOT_WIRE_UPKEEP_H

#include "base/schema.h"

/* From a leader to a node: the cluster has been restored. From anyone to a replica of an earlier
 * epoch: it must stop. */
struct epoch_notice {
    int64_t epoch;
    struct digest proof; /* By secret_prove_epoch. */
    bool wants_census;
};

/* The hearer's own key, under the new secret. */
struct key_notice {
    const char *identity, *key;
};

/* A replica's part, in its peer_status. */
struct upkeep_status {
    const char *version;
    int64_t level;               /* The highest that it supports. */
    int64_t secret, next_secret; /* Ids: of the one in use, and of one that it holds ready. */
    int64_t backup_every_ms;     /* 0 if it has no schedule. */
    int64_t backup_ms;           /* Of its last scheduled backup. */
    const char *backup_trouble;  /* Why its last one failed. */
    const char *secret_trouble;  /* Why it cannot keep a new secret. */
};

struct upkeep_replica {
    const char *name;
    bool up, has_secret; /* The newest. */
    struct upkeep_status status;
};

struct old_key {
    const char *kind, *name;
};

struct recovery_view {
    int64_t epoch; /* The time of the last restore. */
    int64_t as_of_ms;
    bool reconciling;
    const char **awaited; /* Nodes that have not been heard from since. */
    size_t n_awaited;
    const char **former;
    size_t n_former;
    int64_t kept, ended, adopted, salvaged, held, killed;
    struct digest proof;
};

struct upkeep_view {
    int64_t now_ms;
    int64_t backup_ms; /* Of the last good backup. */
    int64_t level;
    int64_t rotation; /* An enum rotation. */
    const struct upkeep_replica *replicas;
    size_t n_replicas;
    const struct old_key *old_keys;
    size_t n_old_keys;
    struct recovery_view recovery;
};

extern const struct schema epoch_notice_schema, key_notice_schema, upkeep_status_schema,
    upkeep_replica_schema, old_key_schema, recovery_view_schema, upkeep_view_schema;

#endif
