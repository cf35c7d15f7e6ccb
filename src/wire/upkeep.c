#include "wire/upkeep.h"

#include "core/upkeep.h"

static const struct field epoch_notice_fields[] = {
    FIELD(1, epoch_notice, epoch),
    FIELD(2, epoch_notice, proof),
    FIELD(3, epoch_notice, wants_census),
};
SCHEMA(epoch_notice);

static const struct field key_notice_fields[] = {
    FIELD(1, key_notice, identity),
    FIELD(2, key_notice, key),
};
SCHEMA(key_notice);

static const struct field upkeep_status_fields[] = {
    FIELD(1, upkeep_status, version, .flags = NULL_IF_ZERO),
    FIELD(2, upkeep_status, level, .flags = NULL_IF_ZERO),
    FIELD(3, upkeep_status, secret, .flags = HIDDEN),
    FIELD(4, upkeep_status, next_secret, .flags = HIDDEN),
    FIELD(5, upkeep_status, backup_every_ms, .flags = NULL_IF_ZERO),
    FIELD(6, upkeep_status, backup_ms, .flags = NULL_IF_ZERO),
    FIELD(7, upkeep_status, backup_trouble, .flags = NULL_IF_ZERO),
    FIELD(8, upkeep_status, secret_trouble, .flags = NULL_IF_ZERO),
};
SCHEMA(upkeep_status);

static const struct field upkeep_replica_fields[] = {
    FIELD(1, upkeep_replica, name),
    FIELD(2, upkeep_replica, up),
    FIELD(3, upkeep_replica, has_secret),
    FIELD(4, upkeep_replica, status, .schema = &upkeep_status_schema),
};
SCHEMA(upkeep_replica);

static const struct field old_key_fields[] = {FIELD(1, old_key, kind), FIELD(2, old_key, name)};
SCHEMA(old_key);

static const struct field recovery_view_fields[] = {
    FIELD(1, recovery_view, epoch, .flags = NULL_IF_ZERO),
    FIELD(2, recovery_view, as_of_ms, .flags = NULL_IF_ZERO),
    FIELD(3, recovery_view, reconciling),
    LIST(4, recovery_view, awaited),
    LIST(5, recovery_view, former),
    FIELD(6, recovery_view, kept),
    FIELD(7, recovery_view, ended),
    FIELD(8, recovery_view, adopted),
    FIELD(9, recovery_view, salvaged),
    FIELD(10, recovery_view, held),
    FIELD(11, recovery_view, killed),
    FIELD(12, recovery_view, proof, .flags = HIDDEN),
};
SCHEMA(recovery_view);

static const struct field upkeep_view_fields[] = {
    FIELD(1, upkeep_view, now_ms),
    FIELD(2, upkeep_view, backup_ms, .flags = NULL_IF_ZERO),
    FIELD(3, upkeep_view, level),
    FIELD(4, upkeep_view, rotation, .labels = rotation_labels),
    LIST(5, upkeep_view, replicas, .schema = &upkeep_replica_schema),
    LIST(6, upkeep_view, old_keys, .schema = &old_key_schema),
    FIELD(7, upkeep_view, recovery, .schema = &recovery_view_schema, .flags = HIDDEN),
};
SCHEMA(upkeep_view);
