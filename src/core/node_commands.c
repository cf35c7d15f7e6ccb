#include "core/node_commands.h"

static const struct field gpu_info_fields[] = {
    FIELD(1, gpu_info, uuid),
    FIELD(2, gpu_info, model),
    FIELD(3, gpu_info, memory_mib),
};
SCHEMA(gpu_info);

static const struct field ailment_fields[] = {
    FIELD(1, ailment, fault),
    FIELD(2, ailment, unfit),
    FIELD(3, ailment, stuck),
    FIELD(4, ailment, repairable),
};
SCHEMA(ailment);

static const struct field checkup_fields[] = {
    FIELD(1, checkup, ailment, .schema = &ailment_schema),
    FIELD(2, checkup, undecided),
    FIELD(3, checkup, answered_ms),
    FIELD(4, checkup, repair_failure),
    FIELD(5, checkup, strays),
};
SCHEMA(checkup);

static const struct field node_checkup_fields[] = {
    FIELD(1, node_checkup, node),
    FIELD(2, node_checkup, checkup, .schema = &checkup_schema),
};
SCHEMA(node_checkup);

static const struct field node_tend_fields[] = {
    FIELD(1, node_tend, node),
    FIELD(2, node_tend, step),
};
SCHEMA(node_tend);

static const struct field node_give_up_fields[] = {
    LIST(1, node_give_up, names),
    FIELD(2, node_give_up, reason),
};
SCHEMA(node_give_up);

static const struct field node_remove_fields[] = {
    FIELD(1, node_remove, name),
    FIELD(2, node_remove, force),
    FIELD(3, node_remove, reason),
};
SCHEMA(node_remove);

static const struct field node_label_fields[] = {
    LIST(1, node_label, names),
    LIST(2, node_label, set),
    LIST(3, node_label, unset),
};
SCHEMA(node_label);
