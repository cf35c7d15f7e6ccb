/* The bodies of the commands about a node's health, labels and removal, and their parts. */
#ifndef ALLOT_CORE_NODE_COMMANDS_H
#define ALLOT_CORE_NODE_COMMANDS_H

#include "base/schema.h"

enum { GPU_TEXT_BYTES_MAX = 95 };

/* A real GPU, as NVML describes it. */
struct gpu_info {
    const char *uuid; /* "" if the node should have this GPU and has never seen it. */
    const char *model;
    int64_t memory_mib;
};

/* What an executor finds wrong with its node. Zero is healthy. */
struct ailment {
    const char *fault;
    bool unfit;      /* A job placed there could not use its GPUs. */
    bool stuck;      /* Some processes will not die, so the node may never be empty. */
    bool repairable; /* It has a repair command. */
};

/* What a heartbeat says that the cluster keeps. Zero is a healthy node. */
struct checkup {
    struct ailment ailment;
    bool undecided;             /* Its checks have yet to finish, so the ailment means nothing. */
    int64_t answered_ms;        /* Names the last order that it has carried out. */
    const char *repair_failure; /* Of that order, or "". */
    bool strays;                /* It is still killing attempts that were given up as lost. */
};

struct node_checkup {
    int64_t node;
    struct checkup checkup;
};

enum care_step { CARE_NONE, CARE_DRAIN, CARE_REPAIR, CARE_RETURN };

struct node_tend {
    int64_t node;
    int64_t step; /* An enum care_step. */
};

/* A person's word that nothing runs on these silent nodes any more. All or none. */
struct node_give_up {
    const char **names;
    size_t n_names;
    const char *reason;
};

struct node_remove {
    const char *name;
    bool force; /* Although it has jobs; needs a reason. */
    const char *reason;
};

/* All or none. */
struct node_label {
    const char **names;
    size_t n_names;
    const char **set; /* Each "KEY=VALUE". */
    size_t n_set;
    const char **unset; /* Keys. */
    size_t n_unset;
};

extern const struct schema node_label_schema, gpu_info_schema, ailment_schema, checkup_schema,
    node_checkup_schema, node_tend_schema, node_give_up_schema, node_remove_schema;

#endif
