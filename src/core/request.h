/* Request ids, which make a retried command happen once. The receipt of an accepted command is kept
 * for REQUEST_ID_KEPT_MS, up to REQUEST_IDS_MAX for each identity. A refusal is not kept. */
#ifndef ALLOT_CORE_REQUEST_H
#define ALLOT_CORE_REQUEST_H

#include "core/apply.h"

enum recall {
    RECALL_NEW,
    RECALL_RETRY,    /* The call's receipt is filled in. */
    RECALL_CONFLICT, /* The call's error is filled in. */
};

struct remembered {
    int64_t place; /* In the identity's line. */
    int64_t time_ms;
    int64_t fingerprint;
    struct receipt receipt;
};

extern const struct schema remembered_schema;

enum recall request_recall(struct call *call, const struct command *command);
void request_remember(struct call *call, const struct command *command);

#endif
